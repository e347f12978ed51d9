#include "book.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"

lw_status book_read(lw_token_list *list, const lw_tokenizer *tokenizer, const char *path, size_t least)
{
    char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_file_read_all(&text, &length, path, SIZE_MAX - 1));
    lw_status status = lw_encode_whole(tokenizer, text, length, LW_SPAN_TEXT, lw_token_list_add, list);
    free(text);
    LW_TRY(status);
    return list->count >= least ? LW_OK : LW_FAIL(LW_ERROR_ARGUMENT, "%s has too few tokens", path);
}

double book_surprise(const float *logits, size_t vocab, const lw_token *answers, size_t count)
{
    double total = 0;
    for (size_t row = 0; row < count; row++, logits += vocab) {
        float top = logits[0];
        for (size_t i = 1; i < vocab; i++) {
            top = logits[i] > top ? logits[i] : top;
        }
        double sum = 0;
        for (size_t i = 0; i < vocab; i++) {
            sum += expf(logits[i] - top);
        }
        total += top + log(sum) - logits[answers[row]];
    }
    return total;
}
