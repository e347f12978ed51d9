#include "tokenizer/tokenizer.h"

#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "tokenizer/vocabulary.h"

lw_status lw_blame(lw_status status, const char *file)
{
    return status == LW_OK ? LW_OK : LW_FAIL(status, "%s: %s", file, lw_last_error());
}

lw_status lw_tokenizer_add_rule(lw_tokenizer *tokenizer, const char *pattern, bool literal)
{
    if (tokenizer->rule_count == LW_MAX_RULES) {
        return LW_FAIL(LW_ERROR_FORMAT, "more than %d split rules", LW_MAX_RULES);
    }
    LW_TRY(lw_pattern_compile(&tokenizer->rules[tokenizer->rule_count], pattern, literal));
    tokenizer->rule_count++;
    return LW_OK;
}

/* The makers encode each stretch between special tokens as a text by itself, with its dummy space. Some
 * templates write that space out, and then it must not be doubled. */
lw_spacing lw_sentencepiece_spacing(bool has_dummy)
{
    return has_dummy ? (lw_spacing){true, LW_DUMMY_ALWAYS, LW_DUMMY_BEFORE_WORD} : (lw_spacing){.on = true};
}

/* Files leave it unmarked so that it shows in a reply. */
static bool is_control(const lw_tokenizer *tokenizer, const lw_added *added)
{
    const lw_chat_template *own = tokenizer->chat.own;
    bool has_bars =
        added->length > 4 && added->text[0] == '<' && (added->text[1] == '|' || added->text[1] == '\xEF');
    return lw_is_control_name((lw_string){added->text, added->length}) ||
           (has_bars && own && own->source && memmem(own->source, own->length, added->text, added->length));
}

/* An added token that starts or ends a text is special even if its file does not say so. */
static void complete(lw_tokenizer *tokenizer)
{
    lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    for (const lw_added_list *list = vocabulary->added; list < vocabulary->added + LW_ADDED_PASSES; list++) {
        for (size_t i = 0; i < list->count; i++) {
            lw_token token = list->items[i].token;
            if (token == tokenizer->bos || lw_vocabulary_is(vocabulary, token, LW_TOKEN_END)) {
                lw_vocabulary_mark(vocabulary, token, LW_TOKEN_SPECIAL);
            } else if (!lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPECIAL) &&
                       is_control(tokenizer, &list->items[i])) {
                lw_vocabulary_mark(vocabulary, token, LW_TOKEN_PROTECTED);
            }
        }
    }
    lw_mark_known_ends(vocabulary);
    lw_vocabulary_seal(vocabulary);
}

lw_status lw_tokenizer_load(lw_tokenizer **out, const char *path)
{
    *out = NULL;
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the tokenizer's path is NULL");
    }
    lw_tokenizer *tokenizer = lw_alloc(1, sizeof *tokenizer);
    if (!tokenizer) {
        return LW_ERROR_MEMORY;
    }
    tokenizer->bos = LW_NO_TOKEN;
    lw_status status = lw_is_folder(path) ? lw_tokenizer_read_folder(tokenizer, path)
                                          : lw_tokenizer_read_gguf(tokenizer, path);
    if (status == LW_OK) {
        complete(tokenizer);
        *out = tokenizer;
    } else {
        lw_tokenizer_free(tokenizer);
    }
#ifdef __GLIBC__
    /* The parsed file took several times the room of what is kept, in small blocks that glibc would hold on
     * to. */
    malloc_trim(0);
#endif
    return status;
}

void lw_tokenizer_free(lw_tokenizer *tokenizer)
{
    if (!tokenizer) {
        return;
    }
    lw_vocabulary_free(&tokenizer->vocabulary);
    for (size_t rule = 0; rule < tokenizer->rule_count; rule++) {
        pcre2_code_free(tokenizer->rules[rule]);
    }
    lw_template_free(&tokenizer->chat);
    free(tokenizer);
}

size_t lw_tokenizer_size(const lw_tokenizer *tokenizer)
{
    return tokenizer->vocabulary.size;
}

lw_token lw_tokenizer_bos(const lw_tokenizer *tokenizer)
{
    return tokenizer->bos;
}

bool lw_tokenizer_is_end(const lw_tokenizer *tokenizer, lw_token token)
{
    const lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    return lw_vocabulary_holds(vocabulary, token) && lw_vocabulary_is(vocabulary, token, LW_TOKEN_END);
}
