/* Names, checksums, and what counts as cached. tests/e2e/test_hub.py covers everything that needs a server.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "hub/snapshot.h"
#include "support/folder.h"
#include "support/unit.h"

#define NAME "acme/tiny"
#define COMMIT "0123456789abcdef0123456789abcdef01234567"

/* The endpoint is no address, so the first step towards a request fails with a message that names it. */
#define WENT_ONLINE "HF_ENDPOINT"

static const lw_digest commit = {COMMIT};
static const char index_text[] = "{\"weight_map\": {\"a\": \"1.safetensors\", \"b\": \"2.safetensors\"}}";

static lw_cache cache;
static char note[LW_ERROR_BYTES];

static void add(const char *file, const char *text)
{
    test_write_text(lw_cache_file(&cache, &commit, "").text, file, text);
}

static int make_cache(void **state)
{
    *state = test_folder_create();
    setenv("HF_HUB_CACHE", *state, 1);
    setenv("HF_ENDPOINT", "no address", 1);
    setenv("HF_HUB_OFFLINE", "0", 1);
    assert_ok(lw_cache_open(&cache, NAME, "main"));
    assert_ok(lw_cache_prepare(&cache, &commit));
    assert_ok(lw_cache_write_ref(&cache, &commit));
    add(LW_CONFIG_FILE, "{}");
    add(LW_TOKENIZER_FILE, "{}");
    return 0;
}

static int remove_cache(void **state)
{
    lw_cache_close(&cache);
    return test_folder_teardown(state);
}

#define test_in_cache(test) cmocka_unit_test_setup_teardown(test, make_cache, remove_cache)

static void keep_note(void *user, lw_notice notice, const char *line)
{
    (void)user;
    (void)notice;
    (void)snprintf(note, sizeof note, "%s", line);
}

static lw_status fetch(lw_hub_parts parts, bool refresh)
{
    char *folder = NULL;
    const lw_hub_options options = {
        .parts = parts, .refresh = refresh, .observer = &(lw_observer){.on_notice = keep_note}};
    note[0] = '\0';
    lw_status status = lw_hub_fetch(&folder, NAME, &options);
    lw_cache_path expected = lw_cache_at(&cache, "snapshots/%s", commit.hex);
    assert_string_equal(folder ? folder : "", status == LW_OK ? expected.text : "");
    free(folder);
    return status;
}

static void names_follow_the_hubs_rules(void **state)
{
    (void)state;
    static const char *const good[] = {"a/b", "HuggingFaceTB/SmolLM2-1.7B-Instruct", "01-ai/_Yi_",
                                       "a/b:Q4_K_M", "a/b:c/d e.gguf"};
    static const char *const bad[] = {"",         "gpt2",   "/b",          "a/",     "a/b/c", "./b",
                                      "../b",     "a/..",   "a/b..c",      "a--b/c", "a/-b",  "a/b.",
                                      "a/b c",    "a/b?",   "a/b\xC3\xA9", "~/b",    "a/b:",  "a:b/c",
                                      "a/b:../c", "a/b:c/", "a/b:c\n"};
    for (size_t i = 0; i < LW_COUNT(good); i++) {
        assert_true(lw_hub_is_name(good[i]));
    }
    for (size_t i = 0; i < LW_COUNT(bad); i++) {
        char *folder = NULL;
        assert_fails(lw_hub_fetch(&folder, bad[i], NULL), LW_ERROR_ARGUMENT, "org/name");
    }
    char longest[LW_NAME_PART_BYTES + 4] = "a/";
    memset(longest + 2, 'b', LW_NAME_PART_BYTES);
    assert_true(lw_hub_is_name(longest));
    longest[LW_NAME_PART_BYTES + 2] = 'b';
    assert_false(lw_hub_is_name(longest));
}

static void addresses_stand_for_names_and_revisions(void **state)
{
    (void)state;
    static const char *const good[][3] = {
        {"hf.co/a/b", "a/b", "main"},
        {"hf.co/a/b:Q4_K_M", "a/b:Q4_K_M", "main"},
        {"https://huggingface.co/a/b/", "a/b", "main"},
        {"HTTP://www.huggingface.co/a/b?library=x#top", "a/b", "main"},
        {"https://huggingface.co/a/b/tree/v2/folder", "a/b", "v2"},
        {"https://huggingface.co/a/b/blob/main/config.json", "a/b", "main"},
        {"https://hf.co/a/b/resolve/refs%2Fpr%2F7/Q8/m%20n.gguf?download=true", "a/b:Q8/m n.gguf",
         "refs/pr/7"},
    };
    for (size_t i = 0; i < LW_COUNT(good); i++) {
        lw_address address;
        assert_true(lw_address_parse(&address, good[i][0]) && lw_hub_is_name(good[i][0]));
        assert_string_equal(address.name, good[i][1]);
        assert_string_equal(address.revision, good[i][2]);
    }
    static const char *const bad[] = {"https://example.org/a/b",
                                      "https://huggingface.co.example.org/a/b",
                                      "https://huggingface.co/a",
                                      "hf.co/datasets/a/b",
                                      "hf.co/a/%2E%2E",
                                      "hf.co/a/b%00c",
                                      "hf.co/a/b/blob/main/..%2Fm.gguf"};
    for (size_t i = 0; i < LW_COUNT(bad); i++) {
        assert_false(lw_hub_is_name(bad[i]));
    }
}

static void checksums_are_sha256_or_gits(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        lw_digest digest;
    } cases[] = {
        {"abc", {"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}},
        {"hello\n", {"ce013625030ba8dba906f756967f9e9ca394464a"}},
        {"", {"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"}},
    };
    const lw_report report = {.options = &(lw_hub_options){0}, .file = "data"};
    for (size_t i = 0; i < LW_COUNT(cases); i++) {
        test_path path = test_write_text(cache.root, "data", cases[i].text);
        for (size_t j = 0; j < LW_COUNT(cases); j++) {
            bool matches = false;
            assert_ok(lw_checksum_matches(&matches, path.text, &cases[j].digest, &report));
            assert_int_equal(matches, i == j);
        }
    }
}

static void a_cached_model_needs_no_request_and_no_write(void **state)
{
    (void)state;
    assert_ok(fetch(LW_HUB_TOKENIZER, false));
    assert_fails(fetch(LW_HUB_ALL, false), LW_ERROR_IO, WENT_ONLINE);
    add(LW_WEIGHTS_FILE, "weights");
    assert_ok(fetch(LW_HUB_ALL, false));
    assert_string_equal(note, "");
    assert_fails(fetch(LW_HUB_ALL, true), LW_ERROR_IO, WENT_ONLINE);

    lw_cache_path locks = lw_cache_at(&cache, "../.locks");
    assert_int_not_equal(access(locks.text, F_OK), 0);
}

static void every_shard_must_be_there(void **state)
{
    (void)state;
    add(LW_INDEX_FILE, index_text);
    add("1.safetensors", "weights");
    assert_fails(fetch(LW_HUB_ALL, false), LW_ERROR_IO, WENT_ONLINE);
    add("2.safetensors", "weights");
    assert_ok(fetch(LW_HUB_ALL, false));
}

static void a_single_file_is_not_enough_if_there_are_shards(void **state)
{
    (void)state;
    add(LW_WEIGHTS_FILE, "weights");
    add(LW_INDEX_FILE, index_text);
    assert_ok(fetch(LW_HUB_ALL, false));
    add(LW_INDEX_FILE, "{\"weight_map\": {\"a\": \"model.safetensors\", \"b\": \"2.safetensors\"}}");
    assert_fails(fetch(LW_HUB_ALL, false), LW_ERROR_IO, WENT_ONLINE);

    add(LW_INDEX_FILE, index_text);
    lw_cache_path tree = lw_cache_at(&cache, "trees/" COMMIT ".json");
    assert_ok(lw_cache_replace(
        &tree, "{\"files\": {\"model.safetensors\": {}, \"model-00001-of-00002.safetensors\": {}}}"));
    assert_fails(fetch(LW_HUB_ALL, false), LW_ERROR_IO, WENT_ONLINE);
}

static void a_listed_file_is_tried_for_but_not_required(void **state)
{
    (void)state;
    lw_cache_path trees = lw_cache_at(&cache, "trees");
    assert_int_equal(mkdir(trees.text, 0700), 0);
    test_write_text(trees.text, COMMIT ".json", "{\"files\": {\"chat_template.jinja\": {}}}");
    assert_ok(fetch(LW_HUB_TOKENIZER, false));
    assert_non_null(strstr(note, WENT_ONLINE));
    add("chat_template.jinja", "");
    assert_ok(fetch(LW_HUB_TOKENIZER, false));
    assert_string_equal(note, "");
}

static void a_ref_must_hold_a_commit(void **state)
{
    (void)state;
    lw_cache_path refs = lw_cache_at(&cache, "refs");
    test_write_text(refs.text, "main", COMMIT "\n");
    assert_ok(fetch(LW_HUB_TOKENIZER, false));
    test_write_text(refs.text, "main", "../snapshots/" COMMIT);
    assert_fails(fetch(LW_HUB_TOKENIZER, false), LW_ERROR_IO, WENT_ONLINE);
}

static bool refuse_fourth_call(void *user)
{
    return ++*(int *)user > 3;
}

static void waiting_for_a_lock_can_be_cancelled(void **state)
{
    (void)state;
    int calls = 0;
    const lw_hub_options options = {.observer =
                                        &(lw_observer){.is_cancelled = refuse_fourth_call, .user = &calls}};
    const lw_report report = {.options = &options, .file = "data"};
    int first = -1;
    int second = -1;
    assert_ok(lw_cache_lock(&first, &cache, &commit, &report));
    assert_fails(lw_cache_lock(&second, &cache, &commit, &report), LW_CANCELLED, "data");
    assert_int_equal(calls, 4);
    close(first);
    assert_ok(lw_cache_lock(&second, &cache, &commit, &report));
    close(second);
}

static bool note_sigpipe(void *action)
{
    assert_int_equal(sigaction(SIGPIPE, NULL, action), 0);
    return true;
}

static void a_request_leaves_the_signals_alone(void **state)
{
    (void)state;
    int silent = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    assert_int_equal(bind(silent, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(silent, 1), 0);
    assert_int_equal(getsockname(silent, (struct sockaddr *)&address, &length), 0);
    char endpoint[64];
    (void)snprintf(endpoint, sizeof endpoint, "http://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("HF_ENDPOINT", endpoint, 1);
    setenv("HF_TOKEN", "hf_made_up", 1);
    setenv("no_proxy", "*", 1);

    (void)signal(SIGPIPE, SIG_DFL);
    struct sigaction meanwhile = {.sa_handler = SIG_IGN};
    lw_hub_options options = {LW_HUB_ALL,
                              .observer = &(lw_observer){.is_cancelled = note_sigpipe, .user = &meanwhile}};
    char *path = NULL;
    assert_int_equal(lw_hub_fetch(&path, NAME, &options), LW_CANCELLED);
    assert_true(meanwhile.sa_handler == SIG_DFL);
    close(silent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_cache(names_follow_the_hubs_rules),
        test_in_cache(addresses_stand_for_names_and_revisions),
        test_in_cache(checksums_are_sha256_or_gits),
        test_in_cache(a_cached_model_needs_no_request_and_no_write),
        test_in_cache(every_shard_must_be_there),
        test_in_cache(a_single_file_is_not_enough_if_there_are_shards),
        test_in_cache(a_listed_file_is_tried_for_but_not_required),
        test_in_cache(a_ref_must_hold_a_commit),
        test_in_cache(waiting_for_a_lock_can_be_cancelled),
        test_in_cache(a_request_leaves_the_signals_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
