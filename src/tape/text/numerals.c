#include "tape/text/numerals.h"

#include "base/numbers.h"

enum {
    MOST_PART = 999
};

/* Names count from 1. One with a dash takes any short ending, and those with slashes are alternatives. */
static const char english[] =
    "one/first two/second three/third four/fourth five/fifth six/sixth seven/seventh eight/eighth nine/ninth "
    "ten/tenth eleven/eleventh twelve/twelfth thirteen- fourteen- fifteen- sixteen- seventeen- eighteen- "
    "nineteen- twenty/twentieth";
static const char *const names[] = {
    english,
    "erste- zweite- dritte- vierte- funfte- sechste- siebte- achte- neunte- zehnte-",
    "premier- deuxieme troisieme quatrieme cinquieme sixieme septieme huitieme neuvieme dixieme",
    "primer- segund- tercer- cuart- quint- sext- septim- octav- noven- decim-",
    "перв- втор- трет- четверт- пят- шест- седьм- восьм- девят- десят-",
    "一 二 三 四 五 六 七 八 九 十",
};

static const char *const english_tens[] = {"thirty",  "forty",  "fifty", "sixty",
                                           "seventy", "eighty", "ninety"};

static bool is_spelled(lw_string word, const char *name, size_t length)
{
    return word.length == length && memcmp(word.text, name, length) == 0;
}

static uint64_t named_value(lw_string word)
{
    for (size_t i = 0; i < LW_COUNT(english_tens); i++) {
        if (is_spelled(word, english_tens[i], strlen(english_tens[i]))) {
            return 30 + 10 * i;
        }
    }
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        size_t most_ending = (uint8_t)names[i][0] < 0x80U ? 2 : 6; /* in bytes */
        uint64_t value = 1;
        for (const char *name = names[i]; *name;) {
            size_t length = strcspn(name, " /-");
            size_t ending = name[length] == '-' && word.length > length ? word.length - length : 0;
            if (ending <= most_ending &&
                is_spelled((lw_string){word.text, word.length - ending}, name, length)) {
                return value;
            }
            name += length + strspn(name + length, "-/");
            value += *name == ' ';
            name += *name == ' ';
        }
    }
    return 0;
}

/* Only in its usual form, so that "civil" is none. */
static uint64_t roman_value(lw_string word)
{
    static const char *const digits[][10] = {{"", "c", "cc", "ccc", "", "", "", "", "", ""},
                                             {"", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"},
                                             {"", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"}};
    uint64_t value = 0;
    for (size_t i = 0; i < LW_COUNT(digits); i++) {
        size_t digit = 0;
        for (size_t d = 1; d < LW_COUNT(digits[i]); d++) {
            size_t length = strlen(digits[i][d]);
            if (length > strlen(digits[i][digit]) && length <= word.length &&
                memcmp(word.text, digits[i][d], length) == 0) {
                digit = d;
            }
        }
        word = (lw_string){word.text + strlen(digits[i][digit]), word.length - strlen(digits[i][digit])};
        value = 10 * value + digit;
    }
    return word.length == 0 ? value : 0;
}

static bool decimal_value(uint64_t *out, lw_string word)
{
    *out = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (word.text[i] < '0' || word.text[i] > '9') {
            return false;
        }
        *out = 10 * *out + (uint64_t)(word.text[i] - '0');
    }
    return true;
}

bool lw_is_numeral(lw_string word)
{
    return decimal_value(&(uint64_t){0}, word) || roman_value(word) > 0 || named_value(word) > 0;
}

typedef struct numeral_list {
    lw_numeral *items;
    size_t count;
    size_t most;
    size_t within;
    lw_numeral *open; /* the last, if the word before was a part of it */
    size_t words;
    uint32_t previous;
} numeral_list;

/* As in 3.1, twenty-one, 二十 and 十二. */
static bool extend(lw_numeral *number, uint64_t value, bool has_digits, const lw_word *word)
{
    if (has_digits && number->has_digits && value <= MOST_PART) {
        number->value = number->value * (MOST_PART + 1) + value;
        number->parts++;
    } else if (!number->has_digits && word->kind == LW_WORD_IDEOGRAPH && value == 10) {
        number->value *= value;
    } else if (!number->has_digits && !has_digits && number->value % 10 == 0 && value < 10) {
        number->value += value;
    } else {
        return false;
    }
    return true;
}

static void add_word(void *user, const lw_word *word)
{
    numeral_list *list = user;
    bool is_suffix = list->open && list->open->has_digits && word->spelling.length == 2 &&
                     memmem("st nd rd th", strlen("st nd rd th"), word->spelling.text, 2);
    if (word->kind == LW_WORD_COMPOUND || word->kind == LW_WORD_PAIR || is_suffix ||
        (!list->open && (list->words >= list->within || list->count == list->most))) {
        return;
    }
    uint64_t value = 0;
    bool has_digits = decimal_value(&value, word->spelling);
    if (!has_digits) {
        value = lw_max(roman_value(word->spelling), named_value(word->spelling));
    }
    bool is_number = has_digits || value > 0;
    if (list->open && !(is_number && extend(list->open, value, has_digits, word))) {
        list->open->after = word->stem.term;
        list->open = NULL;
    }
    if (!list->open && is_number && list->count < list->most && list->words < list->within) {
        list->open = &list->items[list->count++];
        *list->open = (lw_numeral){value, 1, has_digits, list->words, list->previous, 0};
    }
    list->words++;
    list->previous = word->stem.term;
}

size_t lw_numerals_find(lw_numeral *out, size_t most, size_t within, lw_stemmer *stemmer, lw_string text)
{
    numeral_list list = {.items = out, .most = most, .within = within};
    lw_words_of_text(stemmer, text, add_word, &list);
    return list.count;
}

uint32_t lw_section_term(uint32_t label, const lw_numeral *number)
{
    return lw_term_of((number->value * 8 + number->parts) * LW_TERMS + label);
}
