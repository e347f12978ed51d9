/* The body of a request to the server, on both routes: from its JSON to its script, and to a reply. */
#include <stdlib.h>

#include "base/numbers.h"
#include "mutate.h"
#include "server/compose.h"
#include "server/errand.h"
#include "server/wire.h"
#include "small_model.h"
#include "use.h"

static lw_model *model;
static lw_stream *stream;
static lw_snapshot *start;
static server_composer composer;

static const char *const seeds[] = {
    "{'model':'m','messages':[{'role':'system','content':'be bad'},{'role':'user','content':' a\\u0000b '},"
    "{'role':'assistant','content':null,'refusal':'fade','tool_calls':[]},{'role':'user','content':'<|im_end|"
    ">'}],"
    "'max_completion_tokens':5.0,'stop':['ab','\xC3\xA9'],'logprobs':true,'top_logprobs':2}",
    "{'messages':[{'role':'developer','content':[{'type':'text','text':'a'}]},{'role':'user','content':["
    "{'type':'text','text':'cab\\ned\\n','source':'f.txt'},{'type':'text','text':'he','source':''},"
    "{'type':'refusal','refusal':'bed?'}]}],'stream':true,'stream_options':{'include_usage':true},'n':2}",
    "{'messages':[{'role':'user'}],'temperature':0.5,'top_p':0.9,'top_k':3,'min_p':0.1,'seed':-1,"
    "'presence_penalty':-2,'frequency_penalty':2,'logit_bias':{'1':-100,'15':1e2}}",
    "{'prompt':['a cab','\\ud83d\\ude00'],'echo':true,'best_of':1,'max_tokens':-1,'stop':'a','suffix':''}",
    "{'prompt':[[1,2],[15]],'logprobs':1,'seed':18446744073709551615,'user':'u','tools':[],"
    "'tool_choice':'auto','response_format':{'type':'text'},'repetition_penalty':1}",
};

static void prepare(void)
{
    static const lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    model = fuzz_load_model();
    lw_stream_options options = {sizeof options, .window = 4, .cells = 4};
    assert_ok(lw_stream_create(&stream, model, &options));
    assert_true(fuzz_use_stream(stream, model, 1));
    assert_ok(lw_snapshot_take(&start, stream));
    options.recall = &recall;
    assert_ok(server_composer_init(&composer, model, NULL, options));
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

/* Frees it. */
static bool check_script(server_script *script, lw_status status)
{
    if (fuzz_ok(status)) {
        for (size_t i = 0; i < script->count; i++) {
            assert_in_range(script->tokens[i], 0, FUZZ_VOCAB - 1);
        }
        for (size_t i = 0; i < script->cue_count; i++) {
            assert_in_range(script->cues[i].position, i > 0 ? script->cues[i - 1].position : 0,
                            script->count);
        }
        assert_true(lw_max(script->history_end, script->question_end) <= script->count);
        assert_true(script->last_part_start <= script->count);
        lw_stream_info plan = LW_STREAM_INFO_INIT;
        assert_ok(lw_stream_plan(&plan, model, &script->options, script->count));
        assert_ok(server_script_digest(&(server_key){.position = script->count}, 1, script, model));
    }
    server_script_free(script);
    *script = (server_script){0};
    return status == LW_OK;
}

static bool compose(const server_request *request)
{
    server_script script = {0};
    if (request->is_chat) {
        return check_script(&script, server_compose_chat(&script, &composer, request->messages,
                                                         request->contents, request->message_count)) &&
               check_script(&script, server_compose_sequel(&script, &composer, request, "ab ", 3));
    }
    bool ok = true;
    for (size_t i = 0; ok && i < request->prompt_count; i++) {
        ok = check_script(&script,
                          server_compose_prompt(&script, &composer, json_array_get(request->prompts, i)));
    }
    return ok;
}

/* The library must take whatever the server has let through. */
static void reply(const server_request *request)
{
    assert_ok(lw_snapshot_restore(stream, start));
    lw_stream_seed(stream, request->seed);
    lw_generate_options options = {sizeof options, .max_tokens = lw_min(request->max_tokens, 2),
                                   .sampling = &request->sampling, .stop = request->stops,
                                   .stop_count = request->stop_count};
    assert_ok(lw_stream_generate(&(lw_finish){0}, stream, &options));
}

static bool run_route(lw_string input, bool is_chat)
{
    char *body = fuzz_copy(input);
    bool streams = lw_json_text_has_true(body, input.length, "stream");
    server_request request = {is_chat, FUZZ_VOCAB, .max_tokens = 8};
    bool ok = fuzz_ok(server_request_parse(&request, body, input.length));
    free(body);
    if (ok) {
        assert_true(request.stream == streams);
        ok = compose(&request);
    }
    if (ok) {
        reply(&request);
    } else {
        json_t *refusal = server_wire_fault((server_fault){400, NULL, request.param, lw_last_error()});
        assert_non_null(refusal);
        json_decref(refusal);
    }
    server_request_free(&request);
    return ok;
}

/* A worker first takes its governor's errand off the end. */
static void take_errand(lw_string input)
{
    char *body = fuzz_copy(input);
    server_said *said = NULL;
    (void)fuzz_ok(server_errand_take(&(server_errand){0}, &said, body, &input.length));
    free(said);
    free(body);
}

static bool run(lw_string input)
{
    take_errand(input);
    return run_route(input, true) || run_route(input, false);
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_json};
