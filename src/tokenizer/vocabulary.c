#include "tokenizer/vocabulary.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    MAX_POOL_BYTES = 1 << 28,
    QUOTED_BYTES = 60 /* of a token, in a message */
};

static int quoted(lw_string string)
{
    return (int)lw_utf8_fit(string.text, string.length, QUOTED_BYTES);
}

static lw_status make_slots(lw_slots *table, size_t items)
{
    size_t count = 2;
    while (count < 2 * items) {
        count *= 2;
    }
    table->mask = count - 1;
    if (getentropy(&table->seed, sizeof table->seed) != 0) {
        table->seed = (uintptr_t)table;
    }
    table->slots = lw_alloc(count, sizeof *table->slots);
    return table->slots ? LW_OK : LW_ERROR_MEMORY;
}

/* The slot that holds these bytes' token, or the empty one where it belongs. */
static uint32_t *slot_of_bytes(const lw_vocabulary *vocabulary, const char *bytes, size_t length)
{
    const lw_slots *table = &vocabulary->by_bytes;
    for (size_t at = XXH3_64bits_withSeed(bytes, length, table->seed);; at++) {
        uint32_t *slot = &table->slots[at & table->mask];
        if (*slot == 0) {
            return slot;
        }
        lw_string held = lw_vocabulary_bytes(vocabulary, (lw_token)(*slot - 1));
        if (held.length == length && memcmp(held.text, bytes, length) == 0) {
            return slot;
        }
    }
}

static uint32_t *slot_of_pair(const lw_vocabulary *vocabulary, lw_token left, lw_token right)
{
    const lw_slots *table = &vocabulary->by_pair;
    uint64_t pair = (((uint64_t)(uint32_t)left << 32) | (uint32_t)right) ^ table->seed;
    for (size_t at = lw_random_next(&pair);; at++) {
        uint32_t *slot = &table->slots[at & table->mask];
        if (*slot == 0) {
            return slot;
        }
        const lw_merge *merge = &vocabulary->merges[*slot - 1];
        if (merge->left == left && merge->right == right) {
            return slot;
        }
    }
}

lw_status lw_vocabulary_init(lw_vocabulary *vocabulary, lw_alphabet alphabet, size_t size, size_t merges)
{
    if (size == 0 || size > LW_MAX_TOKENS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%zu tokens, where 1 to %d are allowed", size, LW_MAX_TOKENS);
    }
    if (merges > LW_MAX_MERGES) {
        return LW_FAIL(LW_ERROR_FORMAT, "%zu merges, where the limit is %d", merges, LW_MAX_MERGES);
    }
    *vocabulary = (lw_vocabulary){
        .alphabet = alphabet, .size = size, .unknown = LW_NO_TOKEN, .texts_capacity = LW_MAX_TOKEN_BYTES};
    vocabulary->entries = lw_alloc(size, sizeof *vocabulary->entries);
    vocabulary->merges = lw_alloc(merges + 1, sizeof *vocabulary->merges);
    vocabulary->texts = lw_alloc(vocabulary->texts_capacity, 1);
    if (!vocabulary->entries || !vocabulary->merges || !vocabulary->texts) {
        return LW_ERROR_MEMORY;
    }
    if (alphabet == LW_ALPHABET_SENTENCEPIECE) {
        vocabulary->neighbours = lw_alloc((1 << LW_NEIGHBOUR_HASH_BITS) / 8, 1);
        if (!vocabulary->neighbours) {
            return LW_ERROR_MEMORY;
        }
    }
    LW_TRY(make_slots(&vocabulary->by_bytes, size));
    return make_slots(&vocabulary->by_pair, merges);
}

void lw_vocabulary_free(lw_vocabulary *vocabulary)
{
    for (size_t pass = 0; pass < LW_ADDED_PASSES; pass++) {
        lw_added_list *list = &vocabulary->added[pass];
        for (size_t i = 0; i < list->count; i++) {
            free((char *)list->items[i].text);
        }
        free(list->items);
    }
    free(vocabulary->entries);
    free(vocabulary->texts);
    free(vocabulary->by_bytes.slots);
    free(vocabulary->merges);
    free(vocabulary->by_pair.slots);
    free(vocabulary->ranks);
    free(vocabulary->neighbours);
}

static lw_status grow_texts(lw_vocabulary *vocabulary)
{
    if (vocabulary->texts_capacity >= MAX_POOL_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "the tokens take more than %d bytes", MAX_POOL_BYTES);
    }
    char *texts = lw_resize(vocabulary->texts, vocabulary->texts_capacity, 2);
    if (!texts) {
        return LW_ERROR_MEMORY;
    }
    vocabulary->texts = texts;
    vocabulary->texts_capacity *= 2;
    return LW_OK;
}

/* Writes the bytes that a token stands for, and returns its flags. */
static lw_token_flag read_token(char *bytes, size_t *length, lw_alphabet alphabet, lw_string text,
                                bool literal)
{
    bool pieces = alphabet == LW_ALPHABET_SENTENCEPIECE;
    int byte = pieces ? lw_named_byte(text) : -1;
    if (byte >= 0) {
        bytes[(*length)++] = (char)byte;
        return LW_TOKEN_FALLBACK;
    }
    /* Printable ASCII is its own spelling, so a literal token of it can still take part in merges. To
     * SentencePiece, the space mark is a space in any token. */
    if (lw_unspell(bytes, length, alphabet, text) &&
        (pieces ? lw_utf8_is_valid(bytes, *length) : !literal || *length == text.length)) {
        return LW_TOKEN_SPELLED;
    }
    memcpy(bytes, text.text, text.length);
    *length = text.length;
    return LW_TOKEN_PRESENT;
}

lw_status lw_vocabulary_set(lw_vocabulary *vocabulary, lw_token token, lw_string text, bool literal)
{
    assert(lw_vocabulary_holds(vocabulary, token));
    if (lw_vocabulary_is(vocabulary, token, LW_TOKEN_PRESENT)) {
        return LW_FAIL(LW_ERROR_FORMAT, "two tokens have the id %d", token);
    }
    if (text.length > LW_MAX_TOKEN_BYTES) {
        return LW_FAIL(LW_ERROR_FORMAT, "token %d is longer than %d bytes", token, LW_MAX_TOKEN_BYTES);
    }
    if (text.length > vocabulary->texts_capacity - vocabulary->texts_used) {
        LW_TRY(grow_texts(vocabulary));
    }

    char *bytes = vocabulary->texts + vocabulary->texts_used;
    size_t length = 0;
    unsigned flags = LW_TOKEN_PRESENT | read_token(bytes, &length, vocabulary->alphabet, text, literal);
    vocabulary->entries[token] =
        (lw_entry){(uint32_t)vocabulary->texts_used, (uint16_t)length, (uint16_t)flags};
    vocabulary->texts_used += length;
    return LW_OK;
}

static void note_neighbours(uint8_t *neighbours, lw_string text)
{
    for (size_t at = 0; at < text.length;) {
        size_t next = at + lw_utf8_length(text.text[at]);
        if (next < text.length) {
            size_t bit = lw_neighbour_hash(lw_utf8_code(text.text + at), lw_utf8_code(text.text + next));
            neighbours[bit / 8] |= (uint8_t)(1U << (bit % 8));
        }
        at = next;
    }
}

void lw_vocabulary_index(lw_vocabulary *vocabulary, bool byte_fallback)
{
    for (size_t byte = 0; byte < LW_COUNT(vocabulary->byte_tokens); byte++) {
        vocabulary->byte_tokens[byte] = LW_NO_TOKEN;
    }
    for (lw_token token = 0; lw_vocabulary_holds(vocabulary, token); token++) {
        lw_string bytes = lw_vocabulary_bytes(vocabulary, token);
        if (lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPELLED)) {
            *slot_of_bytes(vocabulary, bytes.text, bytes.length) = (uint32_t)token + 1;
            if (vocabulary->neighbours) {
                note_neighbours(vocabulary->neighbours, bytes);
            }
        } else if (byte_fallback && lw_vocabulary_is(vocabulary, token, LW_TOKEN_FALLBACK)) {
            vocabulary->byte_tokens[(uint8_t)bytes.text[0]] = token;
        }
    }
    for (size_t i = 0; i < LW_COUNT(vocabulary->byte_tokens); i++) {
        char byte = (char)i;
        lw_token token = lw_vocabulary_find(vocabulary, &byte, 1);
        if (token != LW_NO_TOKEN) {
            vocabulary->byte_tokens[i] = token;
        }
    }
}

lw_status lw_added_check(lw_token token, lw_string text)
{
    if (text.length == 0 || text.length > LW_MAX_ADDED_BYTES || !lw_utf8_is_valid(text.text, text.length)) {
        return LW_FAIL(LW_ERROR_FORMAT, "added token %d is not 1 to %d bytes of UTF-8", token,
                       LW_MAX_ADDED_BYTES);
    }
    return LW_OK;
}

lw_status lw_vocabulary_add(lw_vocabulary *vocabulary, lw_added added, size_t pass)
{
    LW_TRY(lw_added_check(added.token, (lw_string){added.text, added.length}));
    lw_added_list *list = &vocabulary->added[pass];
    LW_TRY(LW_RESERVE(list->items, list->capacity, list->count + 1));
    char *copy = lw_alloc(added.length, 1);
    if (!copy) {
        return LW_ERROR_MEMORY;
    }
    added.text = memcpy(copy, added.text, added.length);
    list->items[list->count++] = added;
    lw_vocabulary_mark(vocabulary, added.token, LW_TOKEN_ADDED);
    list->strips_left = list->strips_left || added.strips_left;
    list->starts[(uint8_t)copy[0]] = true;
    return LW_OK;
}

static bool resolve_merge(lw_merge *merge, const lw_vocabulary *vocabulary, lw_string left, lw_string right)
{
    char bytes[LW_MAX_TOKEN_BYTES];
    size_t middle = 0;
    if (left.length == 0 || right.length == 0 || left.length + right.length > sizeof bytes ||
        !lw_unspell(bytes, &middle, vocabulary->alphabet, left)) {
        return false;
    }
    size_t length = middle;
    if (!lw_unspell(bytes, &length, vocabulary->alphabet, right)) {
        return false;
    }
    merge->left = lw_vocabulary_find(vocabulary, bytes, middle);
    merge->right = lw_vocabulary_find(vocabulary, bytes + middle, length - middle);
    merge->result = lw_vocabulary_find(vocabulary, bytes, length);
    return merge->left != LW_NO_TOKEN && merge->right != LW_NO_TOKEN && merge->result != LW_NO_TOKEN;
}

lw_status lw_vocabulary_merge(lw_vocabulary *vocabulary, lw_string left, lw_string right)
{
    lw_merge *merge = &vocabulary->merges[vocabulary->merge_count];
    if (!resolve_merge(merge, vocabulary, left, right)) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "the merge of \"%.*s\" and \"%.*s\" needs a token that the vocabulary lacks",
                       quoted(left), left.text, quoted(right), right.text);
    }
    /* A pair that is listed twice takes its later rank, as in `tokenizers`. */
    *slot_of_pair(vocabulary, merge->left, merge->right) = (uint32_t)++vocabulary->merge_count;
    return LW_OK;
}

lw_status lw_vocabulary_merge_line(lw_vocabulary *vocabulary, lw_string line)
{
    const char *space = memchr(line.text, ' ', line.length);
    if (!space) {
        return LW_FAIL(LW_ERROR_FORMAT, "the merge \"%.*s\" is not two tokens", quoted(line), line.text);
    }
    size_t middle = (size_t)(space - line.text);
    return lw_vocabulary_merge(vocabulary, (lw_string){line.text, middle},
                               (lw_string){space + 1, line.length - middle - 1});
}

static bool needs_merging(const lw_vocabulary *vocabulary, lw_token token)
{
    if (!lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPELLED) ||
        lw_vocabulary_is(vocabulary, token, LW_TOKEN_ADDED) || token == vocabulary->unknown) {
        return false;
    }
    lw_string bytes = lw_vocabulary_bytes(vocabulary, token);
    bool by_characters = vocabulary->alphabet == LW_ALPHABET_SENTENCEPIECE;
    return bytes.length > 1 && (!by_characters || bytes.length > lw_utf8_length(bytes.text[0]));
}

lw_status lw_vocabulary_check_merges(const lw_vocabulary *vocabulary)
{
    if (vocabulary->merge_count > 0) {
        return LW_OK;
    }
    for (lw_token token = 0; lw_vocabulary_holds(vocabulary, token); token++) {
        if (needs_merging(vocabulary, token)) {
            return LW_FAIL(LW_ERROR_FORMAT,
                           "there are no merges, but token %d is made by one, so the model would be given "
                           "text a letter at a time; download or convert the file again",
                           token);
        }
    }
    return LW_OK;
}

static int compare_added(const void *first, const void *second)
{
    const lw_added *a = first;
    const lw_added *b = second;
    int order = memcmp(a->text, b->text, lw_min(a->length, b->length));
    return order != 0 ? order : (int)a->length - (int)b->length;
}

void lw_vocabulary_seal(lw_vocabulary *vocabulary)
{
    for (size_t pass = 0; pass < LW_ADDED_PASSES; pass++) {
        lw_added_list *list = &vocabulary->added[pass];
        if (list->count > 0) {
            qsort(list->items, list->count, sizeof *list->items, compare_added);
        }
    }
}

lw_token lw_vocabulary_find(const lw_vocabulary *vocabulary, const char *bytes, size_t length)
{
    return (lw_token)*slot_of_bytes(vocabulary, bytes, length) - 1;
}

lw_token lw_vocabulary_find_name(const lw_vocabulary *vocabulary, lw_string name)
{
    for (size_t pass = 0; pass < LW_ADDED_PASSES; pass++) {
        const lw_added_list *list = &vocabulary->added[pass];
        for (size_t i = 0; i < list->count; i++) {
            const lw_added *added = &list->items[i];
            if (added->length == name.length && memcmp(added->text, name.text, name.length) == 0) {
                return added->token;
            }
        }
    }
    return lw_vocabulary_find(vocabulary, name.text, name.length);
}

const lw_merge *lw_vocabulary_find_merge(const lw_vocabulary *vocabulary, lw_token left, lw_token right)
{
    uint32_t slot = *slot_of_pair(vocabulary, left, right);
    return slot != 0 ? &vocabulary->merges[slot - 1] : NULL;
}

/* The tokens that frame a turn in the known chat formats. Files often fail to say what they are. */
static const char *const markers[] = {
    "<|im_start|>",
    "<|im_end|>",
    "<|endoftext|>", /* Qwen */
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end_of_text|>", /* LLaMA 3 */
    "<start_of_turn>",
    "<end_of_turn>", /* Gemma */
    "[INST]",
    "[/INST]", /* Mistral */
    "<|end|>", /* Phi */
    "<|turn>",
    "<turn|>", /* Gemma 4 */
};

/* </s> is no marker, since Gemma has it as a tag of HTML. */
static const char *const ends[] = {"<|im_end|>",      "<|endoftext|>",   "<|eot_id|>",  "<|eom_id|>",
                                   "<|end_of_text|>", "<end_of_turn>",   "<eos>",       "</s>",
                                   "<|end|>",         "<turn|>",         "<|fim_pad|>", "<|repo_name|>",
                                   "<|file_sep|>",    "<|tool_response>"};

static const char *const control_words[] = {"tool",   "think",     "channel", "function",
                                            "[args]", "[call_id]", "<|\"|>"};

bool lw_is_marker(lw_string name)
{
    for (size_t i = 0; name.length > 0 && i < LW_COUNT(markers); i++) {
        if (name.text[0] == markers[i][0] && name.length == strlen(markers[i]) &&
            memcmp(name.text, markers[i], name.length) == 0) {
            return true;
        }
    }
    return false;
}

bool lw_is_control_name(lw_string name)
{
    char text[64];
    (void)snprintf(text, sizeof text, "%.*s", (int)name.length, name.text);
    for (size_t i = 0; name.length > 2 && strchr("<[", text[0]) && i < LW_COUNT(control_words); i++) {
        if (strcasestr(text, control_words[i])) {
            return true;
        }
    }
    return false;
}

void lw_mark_known_ends(lw_vocabulary *vocabulary)
{
    for (size_t i = 0; i < LW_COUNT(ends); i++) {
        lw_token token = lw_vocabulary_find_name(vocabulary, (lw_string){ends[i], strlen(ends[i])});
        if (token != LW_NO_TOKEN && lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPECIAL)) {
            lw_vocabulary_mark(vocabulary, token, LW_TOKEN_END);
        }
    }
}
