/* How `eval qa` marks what was looked up, and a reply. No model judges. */
#ifndef LW_CLI_MARKS_H
#define LW_CLI_MARKS_H

#include "cli/eval/questions.h"

enum {
    CLI_MARKED_TOKENS = 48 /* of a reply, in which a right answer must come */
};

/* Whether the spans, which are in order and do not overlap, cover the answer's span; or, if there is none,
 * overlap a range of evidence by 100 bytes or by half. NaN for a question with neither. */
double cli_mark_found(const cli_question *question, const cli_span *spans, size_t count);

/* 1 if the reply has half the words of some answer, by their first five letters, and leaving out English
 * function words and the question's own. */
lw_status cli_mark_right(double *out, const cli_question *question, lw_string reply);

/* ROUGE-L: the F-measure of the longest sequence of words in common, with the answer that gives the most. */
lw_status cli_mark_rouge(double *out, const cli_question *question, lw_string reply);

#endif
