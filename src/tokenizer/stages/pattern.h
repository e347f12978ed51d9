/* Split rules. Tokenizer files write them for Oniguruma; here they are translated for PCRE2. Only what means
 * the same in both, and never looks behind a match, is accepted. */
#ifndef LW_TOKENIZER_STAGES_PATTERN_H
#define LW_TOKENIZER_STAGES_PATTERN_H

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tokenizer/stages/unicode.h"
#include "tokenizer/vocabulary.h"

#define LW_PATTERN_DIGIT "[\\p{N}" LW_NEWEST_NUMBERS "]"
#define LW_PATTERN_DIGITS LW_PATTERN_DIGIT "+"
#define LW_PATTERN_GPT2 "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"
#define LW_PATTERN_WITH_NUMBER(number)                                                                       \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" number "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*"   \
    "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LW_PATTERN_LLAMA3 LW_PATTERN_WITH_NUMBER("\\p{N}{1,3}")
#define LW_PATTERN_QWEN2 LW_PATTERN_WITH_NUMBER("\\p{N}")
#define LW_PATTERN_TEKKEN                                                                                    \
    "[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]*[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]+"              \
    "|[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]+[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]*"             \
    "|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LW_PATTERN_GPT4O                                                                                     \
    "[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]*[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]+"              \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"                                                                          \
    "|[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]+[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]*"             \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"                                                                          \
    "|\\p{N}{1,3}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LW_PATTERN_QWEN35                                                                                    \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?[\\p{L}\\p{M}]+|\\p{N}"                              \
    "| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LW_PATTERN_SEED_CODER                                                                                \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}\\r\\n]+"          \
    "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LW_PATTERN_METASPACE LW_SPACE_MARK "[^" LW_SPACE_MARK "]*"

/* `literal` takes the text as a plain string to look for. Release the result with pcre2_code_free(). */
lw_status lw_pattern_compile(pcre2_code **out, const char *pattern, bool literal);

#endif
