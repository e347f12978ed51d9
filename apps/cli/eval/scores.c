#include "cli/eval/scores.h"

#include <stdint.h>

#include "cli/term/output.h"

#define ANY SIZE_MAX

/* Over the trials of a task and a band. */
typedef struct means {
    size_t count;
    double far;
    double near;
    double retrieved;
    double in_window;
} means;

static means average(cli_round round, size_t task, size_t band)
{
    means sum = {0};
    for (const cli_trial *trial = round.trials; trial < round.trials + round.count; trial++) {
        if ((task == ANY || trial->task == task) && (band == ANY || trial->band == band)) {
            sum.count++;
            sum.far += trial->far.score;
            sum.near += trial->near.score;
            sum.retrieved += trial->retrieved;
            sum.in_window += trial->in_window;
        }
    }
    double count = sum.count > 0 ? (double)sum.count : 1;
    return (means){sum.count, sum.far / count, sum.near / count, sum.retrieved / count,
                   sum.in_window / count};
}

/* The middle of a band, from 0 at the start of the text to 1 at its end. */
static double depth(cli_round round, size_t band)
{
    return ((double)band + 0.5) / (double)round.bands;
}

static void print_row(cli_round round, size_t task, cli_say_fn say)
{
    lw_phrase bands = {""};
    for (size_t band = 0; band < round.bands; band++) {
        bands = lw_phrase_of("%s %5.2f", bands.text, average(round, task, band).far);
    }
    means all = average(round, task, ANY);
    lw_phrase ratio = all.near > 0 ? lw_phrase_of("%.2f", all.far / all.near) : lw_phrase_of("-");
    say("%-8s %5zu %8.2f %6.2f %6s %9.2f %s", task == ANY ? "all" : cli_task_names[task], all.count, all.far,
        all.near, ratio.text, all.retrieved, bands.text);
}

void cli_print_scores(cli_round round, cli_say_fn say)
{
    lw_phrase depths = {""};
    for (size_t band = 0; band < round.bands; band++) {
        depths = lw_phrase_of("%s %4.0f%%", depths.text, 100 * depth(round, band));
    }
    say("%-8s %5s %8s %6s %6s %9s %s", "task", "asked", "accuracy", "short", "ratio", "retrieved",
        depths.text);
    for (size_t task = 0; task < CLI_TASK_COUNT; task++) {
        if (average(round, task, ANY).count > 0) {
            print_row(round, task, say);
        }
    }
    print_row(round, ANY, say);
}

static json_t *means_as_json(means mean)
{
    return json_pack("{sf sf so sf sf sI}", "accuracy", mean.far, "short_accuracy", mean.near, "ratio",
                     mean.near > 0 ? json_real(mean.far / mean.near) : json_null(), "retrieved",
                     mean.retrieved, "in_window", mean.in_window, "count", (json_int_t)mean.count);
}

static json_t *task_as_json(cli_round round, size_t task)
{
    json_t *bands = json_array();
    for (size_t band = 0; band < round.bands; band++) {
        json_t *row = json_pack("{sf}", "depth", depth(round, band));
        bands = lw_json_append(bands, cli_json_merge(row, means_as_json(average(round, task, band))));
    }
    return cli_json_merge(means_as_json(average(round, task, ANY)), json_pack("{so}", "by_depth", bands));
}

static json_t *trial_as_json(cli_round round, const cli_trial *trial)
{
    json_t *facts = json_array();
    for (const cli_fact *fact = trial->facts; fact < trial->facts + trial->fact_count; fact++) {
        facts = lw_json_append(facts,
                               json_pack("{ss sI sI}", "text", fact->sentence.text, "value",
                                         (json_int_t)fact->value, "first_token", (json_int_t)fact->planted));
    }
    json_t *asked =
        json_pack("{ss sf so ss ss}", "task", cli_task_names[trial->task], "depth", depth(round, trial->band),
                  "facts", facts, "question", trial->question.text, "opening", trial->opening.text);
    json_t *far = json_pack("{ss sf sI sf}", "reply", trial->far.reply, "score", trial->far.score,
                            "context_tokens", (json_int_t)trial->far.context, "retrieved", trial->retrieved);
    json_t *near = json_pack("{ss sf sI}", "short_reply", trial->near.reply, "short_score", trial->near.score,
                             "short_context_tokens", (json_int_t)trial->near.context);
    return cli_json_merge(cli_json_merge(asked, far), near);
}

json_t *cli_json_scores(cli_round round)
{
    json_t *tasks = json_object();
    for (size_t task = 0; task < CLI_TASK_COUNT; task++) {
        if (average(round, task, ANY).count > 0) {
            tasks = cli_json_merge(tasks, json_pack("{so}", cli_task_names[task], task_as_json(round, task)));
        }
    }
    json_t *questions = json_array();
    for (size_t i = 0; i < round.count; i++) {
        questions = lw_json_append(questions, trial_as_json(round, &round.trials[i]));
    }
    return cli_json_merge(task_as_json(round, ANY),
                          json_pack("{so so}", "by_task", tasks, "questions", questions));
}
