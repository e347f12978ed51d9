/* What longwave/torch/_threads.py calls. */
#include "operators/team.h"

LW_API void lw_python_lend_threads(lw_launch_fn launch);

void lw_python_lend_threads(lw_launch_fn launch)
{
    lw_team_lend(launch);
}
