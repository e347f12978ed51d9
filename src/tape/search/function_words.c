#include "tape/search/function_words.h"

#include "base/numbers.h"
#include "base/utf8.h"

/* As words are spelled for the index: with no capitals or accents. */
static const lw_language languages[] = {
    {"english", " what which who whom whose when where why how ",
     " a an the of to in on at by for with from about as into and or but if so then than there is are was "
     "were be "
     "been being am do does did has have had will would can could should shall may might must it its this "
     "that "
     "these those he she they him her them his their i me my we us our you your s t d ll ve re m any some "
     "all much "
     "many now also too very just please thanks thank hello hi hey ok okay yes bye tell say said happen "
     "happens "
     "happened mention mentioned according describe explain summarize summarise show answer reply sentence "
     "briefly "
     "section discuss discussed discussion ",
     " number numbers digit digits many much year date percent percentage "},
    {"german",
     " was wer wen wem wessen wann wo warum wieso wie welche welcher welches welchen welchem wofur woher ",
     " der die das den dem des ein eine einer einen einem eines und oder aber ist sind war waren wird werden "
     "wurde "
     "wurden hat haben hatte hatten kann in im an am auf aus bei mit nach von vom zu zum zur fur uber als es "
     "er sie "
     "ich du wir ihr sein seine mein meine sich dass viele viel gibt bitte danke hallo ",
     " nummer zahl anzahl viele viel jahr datum prozent "},
    {"french", " que qu quoi qui quand ou pourquoi comment combien quel quelle quels quelles ",
     " le la les l un une des du de d et est sont etait a ont ete en dans sur pour par avec au aux ce cette "
     "ces il "
     "elle ils elles je tu nous vous mon ma mes sa ses se s t y merci bonjour ",
     " numero nombre combien annee date pourcentage "},
    {"spanish", " que quien quienes cuando donde como cual cuales cuanto cuanta cuantos cuantas ",
     " el la los las un una de del y o es son era fue fueron ha han en por para con a al se su sus mi lo le "
     "este "
     "esta hay gracias hola ",
     " numero cuanto cuanta cuantos cuantas ano fecha porcentaje "},
    {"portuguese", " que quem quando onde como qual quais quanto quantos quantas ",
     " o a os as um uma de do da dos das e ou sao era foi foram em no na nos nas por para com ao se seu sua "
     "meu "
     "minha obrigado obrigada ola ",
     " numero quanto quantos quantas ano data "},
    {"italian", " che cosa chi quando dove perche come quale quali qual quanto quanti quante ",
     " il lo la i gli le l un una di del della dei e o sono era ha hanno in nel nella per con a al da si suo "
     "sua "
     "mio mia grazie ciao ",
     " numero quanto quanti quante anno data "},
    {"dutch", " wat wie wanneer waar waarom hoe hoeveel welk welke ",
     " de het een van en of is zijn was waren werd heeft hebben in op aan voor met te dat die dit er ik je "
     "mijn "
     "bedankt hallo ",
     " nummer aantal hoeveel jaar datum "},
    {"russian",
     " что чего чем кто кого кому кем когда где куда откуда почему зачем как сколько какой какая какое какие "
     "какого "
     "каком каким какую каких какими каков какова каково каковы ",
     " и или а но в во на с со к по из у о об от до за для при ли же бы был была было были быть есть "
     "является это "
     "этот эта этом он она оно они его ее их я ты мы вы мой моя спасибо привет пожалуйста ",
     " номер число количество сколько году год процент "},
    {"arabic", " ما ماذا من متى اين لماذا كيف كم اي هل ",
     " في على الى عن مع هو هي هم هذا هذه ذلك تلك الذي التي الذين كان كانت ان او و تم يتم قد شكرا مرحبا ",
     " رقم عدد كم عام سنة نسبة "},
    {NULL, " 什 么 麼 谁 誰 哪 怎 吗 嗎 呢 何 几 幾 多少 为什 ",
     " 的 了 是 在 有 和 这 這 那 个 個 些 我 你 他 她 它 们 們 请 請 谢 謝 你好 ", " 多少 几 幾 号 號 年 "},
};

static bool lists(const char *list, lw_string word)
{
    char spaced[LW_MAX_WORD_BYTES + 2] = {' '};
    memcpy(spaced + 1, word.text, word.length);
    spaced[word.length + 1] = ' ';
    return memmem(list, strlen(list), spaced, word.length + 2) != NULL;
}

bool lw_is_asking_word(const lw_language *language, const lw_word *word)
{
    return lists(language->asking, word->spelling);
}

bool lw_is_counting_word(const lw_language *language, const lw_word *word)
{
    return lists(language->counting, word->spelling);
}

static bool is_listed(const lw_language *language, lw_string word)
{
    return lists(language->asking, word) || lists(language->other, word);
}

bool lw_is_function_word(const lw_language *language, const lw_word *word)
{
    lw_string text = word->spelling;
    if (is_listed(language, text)) {
        return true;
    }
    size_t first = lw_utf8_length(text.text[0]);
    return word->kind == LW_WORD_PAIR &&
           (is_listed(language, (lw_string){text.text, first}) ||
            is_listed(language, (lw_string){text.text + first, text.length - first}));
}

static void vote(void *user, const lw_word *word)
{
    size_t *votes = user;
    for (size_t i = 0; i < LW_COUNT(languages); i++) {
        votes[i] += is_listed(&languages[i], word->spelling);
    }
}

const lw_language *lw_language_of(lw_stemmer *stemmer, lw_string text)
{
    size_t votes[LW_COUNT(languages)] = {0};
    lw_words_of_text(stemmer, text, vote, votes);
    size_t best = 0;
    for (size_t i = 1; i < LW_COUNT(languages); i++) {
        best = votes[i] > votes[best] ? i : best;
    }
    return &languages[best];
}
