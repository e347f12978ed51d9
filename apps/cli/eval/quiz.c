#include "cli/eval/quiz.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cli/eval/keys.h"

typedef struct dealer {
    cli_quiz *quiz;
    const cli_settings *settings;
    uint64_t random;
    cli_keys keys;
} dealer;

static bool has_value(const cli_quiz *quiz, uint32_t value)
{
    return (quiz->values[value / CHAR_BIT] >> (value % CHAR_BIT)) & 1U;
}

static uint32_t draw_value(dealer *from)
{
    uint32_t value = 0;
    do {
        uint64_t offset = lw_random_next(&from->random) % (CLI_MOST_VALUE - CLI_LEAST_VALUE + 1);
        value = CLI_LEAST_VALUE + (uint32_t)offset;
    } while (has_value(from->quiz, value));
    from->quiz->values[value / CHAR_BIT] |= (uint8_t)(1U << (value % CHAR_BIT));
    return value;
}

/* A band's trials each have an equal stretch of it. No fact is due at 0, so there is room before each. */
static uint64_t draw_depth(dealer *from, const cli_trial *trial, size_t repeat)
{
    const cli_settings *settings = from->settings;
    double stretch = (double)(trial->band * settings->trials + repeat);
    double depth = (stretch + lw_random_unit(&from->random)) / (double)(settings->bands * settings->trials);
    return 1 + (uint64_t)(depth * (double)(settings->lengths.items[trial->length] - 1));
}

static void draw_trial(cli_trial *trial, size_t repeat, dealer *from)
{
    const cli_task *task = &cli_tasks[trial->task];
    lw_phrase keys[CLI_MOST_FACTS];
    lw_phrase asked;
    if (trial->task == CLI_TASK_SYNONYMS) {
        cli_deal_synonyms(&keys[0], &asked, &from->keys);
    } else {
        cli_deal_keys(keys, task->look_alike ? task->others : 0, &from->keys);
        asked = keys[0];
    }
    trial->question = cli_task_fill(task->question, asked.text, 0);
    trial->opening = cli_task_fill(task->opening, asked.text, 0);
    trial->fact_count = 1 + task->others;
    trial->answer_count = task->answers;

    uint64_t due = draw_depth(from, trial, repeat);
    uint64_t others_before = task->look_alike ? from->settings->lengths.items[trial->length] : due;
    for (size_t i = 0; i < trial->fact_count; i++) {
        cli_fact *fact = &trial->facts[i];
        const char *wording = i > 0 && task->other_fact ? task->other_fact : task->fact;
        fact->value = draw_value(from);
        fact->sentence = cli_task_fill(wording, keys[task->look_alike ? i : 0].text, fact->value);
        fact->due = i == 0 ? due : lw_random_next(&from->random) % others_before;
        trial->answers[i] = fact->value;
        from->quiz->facts[from->quiz->fact_count++] = fact;
    }
}

static bool is_chosen(const cli_settings *settings, cli_task_id task)
{
    return (settings->tasks & CLI_BIT(task)) != 0;
}

static lw_status check_size(const cli_settings *settings)
{
    uint64_t keys = 0; /* for one question of each task */
    for (cli_task_id task = 0; task < CLI_TASK_COUNT; task++) {
        if (is_chosen(settings, task) && task != CLI_TASK_SYNONYMS) {
            keys += 1 + (cli_tasks[task].look_alike ? cli_tasks[task].others : 0);
        }
    }
    uint64_t most = CLI_MOST_KEYS / lw_max(keys, 1);
    if (is_chosen(settings, CLI_TASK_SYNONYMS)) {
        most = lw_min(most, CLI_MOST_SYNONYM_KEYS);
    }
    uint64_t asked = settings->lengths.count * settings->bands * settings->trials;
    if (asked > most) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "--trials, --bands and the lengths make %" PRIu64
                       " questions for each task, but these "
                       "tasks have keys for %" PRIu64,
                       asked, most);
    }
    return LW_OK;
}

int cli_compare_facts(const void *a, const void *b)
{
    const cli_fact *x = *(cli_fact *const *)a;
    const cli_fact *y = *(cli_fact *const *)b;
    if (x->due != y->due) {
        return x->due < y->due ? -1 : 1;
    }
    return (x->value > y->value) - (x->value < y->value);
}

lw_status cli_quiz_draw(cli_quiz *out, const cli_settings *settings)
{
    *out = (cli_quiz){0};
    LW_TRY(check_size(settings));
    size_t per_task = settings->bands * settings->trials;
    size_t most = settings->lengths.count * CLI_TASK_COUNT * per_task;
    out->trials = lw_alloc(most, sizeof(cli_trial));
    out->facts = lw_alloc(most * CLI_MOST_FACTS, sizeof(cli_fact *));
    out->values = lw_alloc(CLI_MOST_VALUE / CHAR_BIT + 1, 1);
    if (!out->trials || !out->facts || !out->values) {
        return LW_ERROR_MEMORY;
    }

    dealer from = {.quiz = out, .settings = settings, .random = settings->fact_seed};
    from.keys.random = &from.random;
    for (size_t length = 0; length < settings->lengths.count; length++) {
        for (cli_task_id task = 0; task < CLI_TASK_COUNT; task++) {
            for (size_t i = 0; is_chosen(settings, task) && i < per_task; i++) {
                cli_trial *trial = &out->trials[out->trial_count++];
                *trial = (cli_trial){.task = task, .length = length, .band = i / settings->trials};
                draw_trial(trial, i % settings->trials, &from);
            }
        }
    }
    qsort(out->facts, out->fact_count, sizeof(cli_fact *), cli_compare_facts);
    return LW_OK;
}

void cli_quiz_free(cli_quiz *quiz)
{
    free(quiz->values);
    free(quiz->facts);
    free(quiz->trials);
    *quiz = (cli_quiz){0};
}

bool cli_quiz_leaks(const cli_quiz *quiz, const char *text)
{
    uint32_t value = 0;
    while (cli_next_number(&value, &text)) {
        if (has_value(quiz, value)) {
            return true;
        }
    }
    return false;
}
