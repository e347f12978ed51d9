#include "document/symbols.h"

#include <string.h>
#include <uchar.h>

#include "base/numbers.h"
#include "base/utf8.h"

enum {
    UPPER_HALF = 0xA1
};

/* Adobe's encoding, from the space and from 0xA1. Pieces of tall brackets come after these. */
static const char16_t lower_half[] = u" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
                                     u"‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
static const char16_t upper_half[] = u"ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"
                                     u"◊⟨®©™∑";

/* Those that forms and lists use, and that Word puts for typed arrows and faces. */
static const struct {
    uint8_t code;
    char16_t sign;
} wingdings[] = {{0x20, u' '}, {0x4A, u'☺'}, {0x4C, u'☹'}, {0x6C, u'●'}, {0x6E, u'■'}, {0x6F, u'☐'},
                 {0x71, u'☐'}, {0x72, u'☐'}, {0x75, u'◆'}, {0x76, u'❖'}, {0x78, u'☒'}, {0x9F, u'•'},
                 {0xA7, u'▪'}, {0xA8, u'☐'}, {0xD8, u'➢'}, {0xDF, u'←'}, {0xE0, u'→'}, {0xE7, u'⇐'},
                 {0xE8, u'⇒'}, {0xFB, u'✗'}, {0xFC, u'✓'}, {0xFD, u'☒'}, {0xFE, u'☑'}};

lw_looks lw_looks_of_font(const char *name)
{
    if (name && strcmp(name, "Symbol") == 0) {
        return LW_SYMBOL;
    }
    return name && strcmp(name, "Wingdings") == 0 ? LW_WINGDINGS : 0;
}

int32_t lw_symbol_code(int32_t code, lw_looks looks)
{
    bool is_private = code >= LW_SYMBOL_OFFSET + ' ' && code <= LW_SYMBOL_OFFSET + UINT8_MAX;
    if (!is_private && (code <= ' ' || code > '~' || !(looks & (LW_SYMBOL | LW_WINGDINGS)))) {
        return code;
    }
    size_t byte = (size_t)code & UINT8_MAX;
    for (size_t i = 0; looks & LW_WINGDINGS && i < LW_COUNT(wingdings); i++) {
        if (wingdings[i].code == byte) {
            return wingdings[i].sign;
        }
    }
    if (looks & LW_SYMBOL && byte - ' ' < LW_COUNT(lower_half) - 1) {
        return lower_half[byte - ' '];
    }
    if (looks & LW_SYMBOL && byte - UPPER_HALF < LW_COUNT(upper_half) - 1) {
        return upper_half[byte - UPPER_HALF];
    }
    return looks & (LW_SYMBOL | LW_WINGDINGS) ? LW_REPLACEMENT : code;
}
