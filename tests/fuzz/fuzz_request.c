/* The body of a request to the server, on each route: from its JSON to its prompt, and to a reply. */
#include <stdlib.h>

#include "base/numbers.h"
#include "mutate.h"
#include "server/api/dialects.h"
#include "server/api/openai.h"
#include "server/cache/key.h"
#include "server/proxy/protocol.h"
#include "small_model.h"
#include "use.h"

static lw_model *model;
static lw_stream *stream;
static lw_snapshot *start;
static lw_chat_setup setup;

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
    "{'messages':[{'role':'user','content':'a'},{'role':'assistant','reasoning_content':'b','tool_calls':["
    "{'id':'1','function':{'name':'f','arguments':'{}'}}]},{'role':'tool','tool_call_id':'1','content':'c'}],"
    "'tools':[{'type':'function','function':{'name':'f','strict':true,'parameters':{}}},{'type':'web'}],"
    "'tool_choice':{'type':'allowed_tools','allowed_tools':{'mode':'auto','tools':[{'name':'f'}]}},"
    "'response_format':{'type':'json_schema','json_schema':{'schema':{}}},'chat_template_kwargs':{'a':[1]}}",
    "{'instructions':'a','input':[{'role':'user','content':[{'type':'input_text','text':'b'}]},"
    "{'type':'reasoning','content':[{'text':'c'}]},{'type':'function_call','call_id':'1','name':'f','"
    "arguments':'a'},"
    "{'type':'function_call_output','call_id':'1','output':'d'}],'tools':[{'type':'function','name':'f'}],"
    "'text':{'format':{'type':'json_object'}},'reasoning':{'effort':'low'},'max_output_tokens':1}",
    "{'system':[{'type':'text','text':'a'}],'messages':[{'role':'user','content':[{'type':'document','title':"
    "'t',"
    "'source':{'type':'text','data':'b'}}]},{'role':'assistant','content':[{'type':'thinking','thinking':'c'}"
    ","
    "{'type':'tool_use','id':'1','name':'f','input':{'a':1}}]},{'role':'user','content':[{'type':'tool_"
    "result',"
    "'tool_use_id':'1','content':'d'}]}],'tools':[{'name':'f','input_schema':{}}],'tool_choice':{'type':'any'"
    "},"
    "'thinking':{'type':'enabled'},'stop_sequences':['a']}",
    "{'messages':[{'role':'assistant','thinking':'a','tool_calls':[{'function':{'name':'f','arguments':{}}}]}"
    ","
    "{'role':'tool','tool_name':'f','content':'b'}],'format':'json','think':true,'options':{'num_predict':-1}"
    "}",
    "{'prompt':'a','system':'b','raw':false,'format':{'type':'null'},'stream':false,'options':{'stop':['a']}"
    "}",
    "{'content':'a','add_special':true,'tokens':[1,15]}",
};

static void prepare(void)
{
    model = fuzz_load_model();
    lw_stream_options options = {sizeof options, .window = 4, .cells = 4};
    assert_ok(lw_stream_create(&stream, model, &options));
    assert_true(fuzz_use_stream(stream, model, 1));
    assert_ok(lw_snapshot_take(&start, stream));
    lw_conversation_options chat = LW_CONVERSATION_OPTIONS_INIT;
    chat.window = chat.cells = 4;
    chat.recall = true;
    lw_chat_setup_init(&setup, model, &chat);
    assert_ok(lw_chat_setup_open(&setup, lw_model_tokenizer(model), &chat, (lw_string){0}));
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

/* Frees it. */
static bool check_prompt(lw_prompt *prompt, lw_status status)
{
    if (fuzz_ok(status)) {
        for (size_t i = 0; i < prompt->count; i++) {
            assert_in_range(prompt->tokens[i], 0, FUZZ_VOCAB - 1);
        }
        const lw_placed_event *events = prompt->events.items;
        for (size_t i = 0; i < prompt->events.count; i++) {
            assert_in_range(events[i].position, i > 0 ? events[i - 1].position : 0, prompt->count);
        }
        assert_true(lw_max(prompt->history_end, prompt->question_end) <= prompt->count);
        assert_true(prompt->last_part_start <= prompt->count);
        lw_stream_info plan = LW_STREAM_INFO_INIT;
        assert_ok(lw_stream_plan(&plan, model, &prompt->options, prompt->count));
        assert_ok(server_keys_digest(&(server_key){.position = prompt->count}, 1, prompt, &(server_tenant){0},
                                     model));
    }
    lw_prompt_free(prompt);
    return status == LW_OK;
}

static bool compose(const server_request *request)
{
    lw_prompt prompt = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < request->prompt_count; i++) {
        ok = check_prompt(&prompt, server_request_compose(&prompt, request, &setup, i));
    }
    return ok && (!request->messages ||
                  check_prompt(&prompt, server_request_compose_sequel(&prompt, request, &setup,
                                                                      (lw_string){"ab ", 3})));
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

/* A governor must word it as one process does. */
static void refuse(const server_dialect *dialect, server_fault fault)
{
    char *direct = dialect->on_error(&fault, false);
    char *line = server_worker_dialect.on_error(&fault, false);
    assert_non_null(direct);
    assert_non_null(line);
    server_event event;
    json_t *owner = NULL;
    assert_ok(server_event_read(&event, &owner, line, strlen(line)));
    char *relayed = dialect->on_error(&event.fault, false);
    assert_string_equal(relayed, direct);
    json_decref(owner);
    free(relayed);
    free(line);
    free(direct);
}

static bool run_route(lw_string input, const server_dialect *dialect, const server_route *route)
{
    char *body = fuzz_copy(input);
    bool streams = dialect->asks_for_stream(body, input.length);
    server_request request = {FUZZ_VOCAB, .sampling = LW_SAMPLING_INIT, .max_tokens = 8};
    bool ok = fuzz_ok(server_request_parse(&request, route->parse, body, input.length));
    if (ok && request.purpose == SERVER_COMPLETES) {
        assert_true(request.heading.streams == streams);
        ok = compose(&request);
    }
    if (ok) {
        reply(&request);
    } else {
        refuse(dialect, (server_fault){400, NULL, request.param, .message = lw_last_error()});
    }
    server_request_free(&request);
    return ok;
}

/* A worker first takes what it needs to resume off the end. */
static void take_resume(lw_string input)
{
    char *body = fuzz_copy(input);
    server_choice_token *tokens = NULL;
    (void)fuzz_ok(server_resume_take(&(server_resume){0}, &tokens, body, &input.length));
    free(tokens);
    free(body);
}

static bool run(lw_string input)
{
    static const server_dialect *const dialects[] = {&server_openai, &server_responses, &server_anthropic,
                                                     &server_ollama, &server_tokens};

    take_resume(input);
    bool ok = false;
    for (size_t i = 0; i < LW_COUNT(dialects); i++) {
        for (const server_route *route = dialects[i]->routes; route->parse; route++) {
            ok = run_route(input, dialects[i], route) || ok;
        }
    }
    return ok;
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_json};
