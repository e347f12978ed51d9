#include "cli/eval/keys.h"

#include "base/numbers.h"

static const char *const adjectives[] = {
    "amber",  "ancient", "bitter", "blue",    "bold",    "brave",  "bright",  "bronze", "busy",   "calm",
    "clever", "cold",    "copper", "crimson", "curious", "dusty",  "eager",   "empty",  "famous", "fierce",
    "frozen", "gentle",  "giant",  "golden",  "green",   "happy",  "heavy",   "hidden", "hollow", "humble",
    "hungry", "iron",    "jolly",  "lazy",    "little",  "lonely", "loud",    "marble", "modern", "narrow",
    "noble",  "orange",  "pale",   "patient", "pink",    "proud",  "purple",  "quiet",  "rapid",  "royal",
    "rusty",  "silent",  "silver", "sleepy",  "smooth",  "stormy", "striped", "sunny",  "tall",   "velvet",
    "wild",   "wise",    "wooden", "yellow",
};

static const char *const nouns[] = {
    "anchor", "badger",   "balloon", "barrel",  "basket",  "beaver", "bridge", "cabin",   "camel",  "candle",
    "canyon", "castle",   "comet",   "compass", "dolphin", "dragon", "drum",   "eagle",   "engine", "falcon",
    "forest", "fountain", "fox",     "garden",  "glacier", "hammer", "harbor", "helmet",  "island", "kettle",
    "ladder", "lantern",  "lemon",   "lion",    "lizard",  "magnet", "meadow", "mirror",  "monkey", "otter",
    "owl",    "palace",   "parrot",  "pencil",  "penguin", "piano",  "planet", "rabbit",  "river",  "robot",
    "rocket", "saddle",   "spider",  "statue",  "temple",  "tiger",  "tower",  "trumpet", "tunnel", "turtle",
    "valley", "violin",   "wagon",   "whale",
};

static const char *const owners[][2] = {
    {"physician", "doctor"}, {"attorney", "lawyer"},        {"instructor", "teacher"},
    {"chef", "cook"},        {"mariner", "sailor"},         {"monarch", "king"},
    {"burglar", "thief"},    {"author", "writer"},          {"pupil", "student"},
    {"aviator", "pilot"},    {"vocalist", "singer"},        {"merchant", "trader"},
    {"infant", "baby"},      {"sorcerer", "wizard"},        {"visitor", "guest"},
    {"clergyman", "priest"}, {"journalist", "reporter"},    {"supervisor", "boss"},
    {"client", "customer"},  {"detective", "investigator"},
};

static const char *const things[][2] = {
    {"automobile", "car"},
    {"sofa", "couch"},
    {"vessel", "ship"},
    {"residence", "house"},
    {"spectacles", "glasses"},
    {"hound", "dog"},
    {"stallion", "horse"},
    {"lorry", "truck"},
    {"carpet", "rug"},
    {"parcel", "package"},
    {"photograph", "picture"},
    {"store", "shop"},
    {"baggage", "suitcase"},
    {"firearm", "gun"},
    {"cap", "hat"},
    {"jacket", "coat"},
    {"mug", "cup"},
    {"timepiece", "clock"},
    {"aircraft", "plane"},
    {"journal", "diary"},
};

_Static_assert(LW_COUNT(adjectives) == CLI_KEY_WORDS && LW_COUNT(nouns) == CLI_KEY_WORDS, "key words");
_Static_assert(LW_COUNT(owners) == CLI_SYNONYM_WORDS && LW_COUNT(things) == CLI_SYNONYM_WORDS, "synonyms");

/* The first word is an adjective or, from CLI_KEY_WORDS up, a noun. */
typedef struct key_pair {
    size_t first;
    size_t noun;
} key_pair;

static size_t draw(cli_keys *keys, size_t count)
{
    return lw_random_next(keys->random) % count;
}

static size_t nouns_left(const cli_keys *keys, size_t first)
{
    size_t count = 0;
    for (size_t noun = 0; noun < CLI_KEY_WORDS; noun++) {
        count += !keys->dealt[first][noun];
    }
    return count;
}

static bool has_room(const cli_keys *keys, key_pair key, size_t look_alikes)
{
    size_t left = lw_min(nouns_left(keys, key.first), nouns_left(keys, CLI_KEY_WORDS + key.noun));
    return !keys->dealt[key.first][key.noun] && left > look_alikes;
}

static lw_phrase take(cli_keys *keys, key_pair key)
{
    keys->dealt[key.first][key.noun] = true;
    const char *first = key.first < CLI_KEY_WORDS ? adjectives[key.first] : nouns[key.first - CLI_KEY_WORDS];
    return lw_phrase_of("%s %s", first, nouns[key.noun]);
}

void cli_deal_keys(lw_phrase *out, size_t look_alikes, cli_keys *keys)
{
    key_pair key;
    do {
        key.first = draw(keys, CLI_KEY_WORDS);
        key.noun = draw(keys, CLI_KEY_WORDS);
    } while (!has_room(keys, key, look_alikes));
    out[0] = take(keys, key);

    for (size_t i = 1; i <= look_alikes; i++) {
        key_pair other = {i % 2 ? key.first : CLI_KEY_WORDS + key.noun, key.noun};
        while (other.noun == key.noun || keys->dealt[other.first][other.noun]) {
            other.noun = draw(keys, CLI_KEY_WORDS);
        }
        out[i] = take(keys, other);
    }
}

void cli_deal_synonyms(lw_phrase *stated, lw_phrase *asked, cli_keys *keys)
{
    size_t key = 0;
    do {
        key = draw(keys, CLI_MOST_SYNONYM_KEYS);
    } while (keys->synonym_dealt[key]);
    keys->synonym_dealt[key] = true;

    const char *const *owner = owners[key / CLI_SYNONYM_WORDS];
    const char *const *thing = things[key % CLI_SYNONYM_WORDS];
    *stated = lw_phrase_of("%s of the %s", thing[0], owner[0]);
    *asked = lw_phrase_of("%s of the %s", thing[1], owner[1]);
}
