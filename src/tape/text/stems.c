#include "tape/text/stems.h"

#include <libstemmer.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"

enum {
    /* Languages that share a script with a commoner one meet through prefixes of this many characters. */
    PREFIX = 5
};

static const struct {
    uint32_t first;
    uint32_t last;
    const char *algorithm;
} scripts[LW_STEMMED_SCRIPTS] = {
    {'a', 'z', "english"},        {0x0370, 0x03FF, "greek"},  {0x0400, 0x04FF, "russian"},
    {0x0530, 0x058F, "armenian"}, {0x0600, 0x06FF, "arabic"}, {0x0900, 0x097F, "hindi"},
    {0x0B80, 0x0BFF, "tamil"},
};

/* Valid until the stemmer's next use. */
static lw_string snowball(struct sb_stemmer *stemmer, lw_string word)
{
    const sb_symbol *stem =
        stemmer ? sb_stemmer_stem(stemmer, (const sb_symbol *)word.text, (int)word.length) : NULL;
    size_t length = stem ? (size_t)sb_stemmer_length(stemmer) : 0;
    return length > 0 ? (lw_string){(const char *)stem, length} : word;
}

lw_status lw_stemmer_open(lw_stemmer *stemmer)
{
    sb_symbol longest[2 * LW_MAX_WORD_BYTES];
    memset(longest, 'x', sizeof longest);
    for (size_t i = 0; i < LW_STEMMED_SCRIPTS; i++) {
        /* An old library lacks some. The others get all the room that they will need now. */
        stemmer->scripts[i] = sb_stemmer_new(scripts[i].algorithm, NULL);
        if (stemmer->scripts[i] ? !sb_stemmer_stem(stemmer->scripts[i], longest, sizeof longest) : i == 0) {
            return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a stemmer");
        }
    }
    return LW_OK;
}

void lw_stemmer_close(lw_stemmer *stemmer)
{
    for (size_t i = 0; i < LW_STEMMED_SCRIPTS; i++) {
        if (stemmer->scripts[i]) {
            sb_stemmer_delete(stemmer->scripts[i]);
        }
    }
}

uint32_t lw_term_of(uint64_t number)
{
    uint64_t term = LW_RESERVED_TERMS + lw_random_next(&number) % (LW_TERMS - LW_RESERVED_TERMS);
    return (uint32_t)term & ~(uint32_t)LW_TERM_IS_WORD;
}

static bool has_digit(lw_string word)
{
    bool has = false;
    for (size_t i = 0; i < word.length; i++) {
        has |= word.text[i] >= '0' && word.text[i] <= '9';
    }
    return has;
}

static uint32_t term_of_stem(lw_string stem)
{
    bool past_hex = false;
    for (size_t i = 0; i < stem.length; i++) {
        past_hex |= (uint8_t)stem.text[i] > 'f';
    }
    bool is_word = past_hex && stem.length > 1 && !has_digit(stem);
    return lw_term_of(XXH3_64bits(stem.text, stem.length)) | (is_word ? LW_TERM_IS_WORD : 0U);
}

/* Empty if the word is shorter. */
static lw_string first_characters(lw_string word, size_t count)
{
    size_t length = 0;
    for (; count > 0 && length < word.length; count--) {
        length += lw_utf8_length(word.text[length]);
    }
    return (lw_string){word.text, count == 0 && length <= word.length ? length : 0};
}

static uint32_t term_of_prefix(lw_string prefix)
{
    return lw_term_of(~XXH3_64bits(prefix.text, prefix.length));
}

static lw_string stem_by_script(lw_stemmer *stemmer, lw_string word)
{
    uint32_t code = lw_utf8_code(word.text);
    for (size_t i = 0; i < LW_STEMMED_SCRIPTS; i++) {
        if (code >= scripts[i].first && code <= scripts[i].last) {
            return snowball(stemmer->scripts[i], word);
        }
    }
    return word;
}

static lw_stem work_out(lw_stemmer *stemmer, lw_string word)
{
    if (has_digit(word)) {
        return (lw_stem){term_of_stem(word), word.text[0] <= '9' ? LW_TERM_NUMBER : 0};
    }
    lw_string stem = stem_by_script(stemmer, word);
    lw_string prefix = first_characters(stem, PREFIX);
    bool is_long = prefix.length > 0 && prefix.length < stem.length;
    return (lw_stem){term_of_stem(stem), is_long ? term_of_prefix(prefix) : 0};
}

lw_stem lw_stemmer_stem(lw_stemmer *stemmer, lw_string word)
{
    uint64_t hash = XXH3_64bits(word.text, word.length);
    size_t slot = hash % LW_REMEMBERED_WORDS;
    if (stemmer->remembered[slot].word != hash) {
        stemmer->remembered[slot].word = hash;
        stemmer->remembered[slot].stem = work_out(stemmer, word);
    }
    return stemmer->remembered[slot].stem;
}

/* The index has the stems of another language: of the bare stem, or of that with an ending's first vowel. */
static size_t foreign_variants(uint32_t *out, lw_stemmer *stemmer, lw_string word, const char *language)
{
    struct sb_stemmer *own = sb_stemmer_new(language, NULL);
    if (!own) {
        return 0;
    }
    lw_string stem = snowball(own, word);
    size_t count = 0;
    if (first_characters(stem, 3).length > 0) {
        out[count++] = lw_stemmer_stem(stemmer, stem).term;
    }
    for (const char *vowel = "aeo"; *vowel && stem.length == PREFIX - 1; vowel++) {
        char longer[PREFIX];
        memcpy(longer, stem.text, stem.length);
        longer[stem.length] = *vowel;
        out[count++] = term_of_stem((lw_string){longer, PREFIX});
        out[count++] = term_of_prefix((lw_string){longer, PREFIX});
    }
    sb_stemmer_delete(own);
    return count;
}

size_t lw_stemmer_variants(uint32_t out[LW_MAX_VARIANTS], lw_stemmer *stemmer, lw_string word,
                           const char *language)
{
    if (has_digit(word)) {
        return 0;
    }
    size_t count = 0;
    lw_string prefix = first_characters(stem_by_script(stemmer, word), PREFIX);
    if (prefix.length > 0) {
        out[count++] = term_of_prefix(prefix);
        out[count++] = term_of_stem(prefix);
    }
    bool is_foreign =
        (uint8_t)word.text[0] < 0x80U && language && strcmp(language, scripts[0].algorithm) != 0;
    return count + (is_foreign ? foreign_variants(out + count, stemmer, word, language) : 0);
}
