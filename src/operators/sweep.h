/* Runs a pass of Taylor attention over every chunk of every head, on several threads. */
#ifndef LW_OPERATORS_SWEEP_H
#define LW_OPERATORS_SWEEP_H

#include "operators/pass.h"

lw_status lw_sweep(const lw_pass *pass);

#endif
