/* A schema, and a reply that is held to it: as its text, and as a tool's arguments in a syntax. The pieces
 * are the schema, the reply, and signs of the syntax, as a template has them. */
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/json.h"
#include "grammar/reply.h"
#include "mutate.h"

#define OBJECT                                                                                               \
    "{'properties':{'a':{'type':['string','integer']},'b':{'items':{'enum':[1,{'c':null}]}}}}" FUZZ_NEXT

static const char *const seeds[] = {
    "{'type':'object','properties':{'a':{'type':'string','minLength':1,'maxLength':4,'pattern':'^(a|[^b-d]"
    "\\\\d?)+$'},"
    "'b':{'$ref':'#'}},'required':['a'],'additionalProperties':false}" FUZZ_NEXT
    "{'a': '\\u00e9a','b':{'a':'a'}}",
    "{'prefixItems':[{'type':'number','minimum':-1.5,'exclusiveMaximum':1e3,'multipleOf':0.25}],"
    "'items':{'format':'date-time'},'minItems':1,'maxItems':3}" FUZZ_NEXT
    "[\n  2.5, '2024-02-29T00:00:00Z', 1e5]",
    "{'oneOf':[{'required':['a']},{'required':['b']}],'not':{'enum':[1,'a',null]},'if':{'minProperties':2},"
    "'then':{'dependencies':{'a':['c']}},'else':{'allOf':[true,{'const':{'a':[1]}}]}}" FUZZ_NEXT "{'a':[1]}",
    "{'$defs':{'k':{'$anchor':'k','maxLength':2}},'propertyNames':{'$ref':'#k'},"
    "'patternProperties':{'^[xy]{1,2}$':{'anyOf':[{'type':'boolean'},{'$ref':'#/$defs/k'}]}}}" FUZZ_NEXT
    "{'x':true,'yx':'ab'}",
    OBJECT "<think>a</think>b\n<tool_call>\n{'name': 'f', 'arguments': {'a': 1}}\n</tool_call>" FUZZ_NEXT
           "<tool_call><tools>think>",
    OBJECT "<tool_call>\n<function=f>\n<parameter=a>\n1x\n</parameter>\n<parameter=b>\n[1]\n</parameter>\n"
           "</function>\n</tool_call>" FUZZ_NEXT "<tool_call><parameter=",
    OBJECT "<|tool_call>call:f{a:<|'|>x<|'|>,b:[{c:null}]}<tool_call|>" FUZZ_NEXT "<|tool_call>call:<|'|>",
    OBJECT "[TOOL_CALLS]f[ARGS]{}[TOOL_CALLS]f[ARGS]{'a': 'b'}" FUZZ_NEXT "[TOOL_CALLS][ARGS][THINK]",
    OBJECT "{'name': 'f', 'parameters': {}}" FUZZ_NEXT "ipython'parameters'",
};

static void prepare(void)
{
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
}

static void assert_json(const lw_reply_text *text)
{
    json_t *value =
        json_loadb(text->text, text->length, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(value);
    json_decref(value);
}

/* Bytes that may not come are passed over. What is given out as whole must be JSON. */
static bool read_reply(const lw_reply_form *form, lw_string reply)
{
    lw_reply_reader reader;
    assert_ok(lw_reply_open(&reader, form));
    for (size_t i = 0; i < reply.length; i++) {
        lw_string byte = {reply.text + i, 1};
        assert_ok(lw_reply_allows(&reader, byte, false) ? lw_reply_add(&reader, byte, false) : LW_OK);
    }
    bool is_whole = lw_reply_may_end(&reader) && (form->schema || reader.call_count > 0);
    assert_ok(lw_reply_finish(&reader));
    if (is_whole && form->schema) {
        assert_json(&reader.text);
    }
    for (size_t i = 0; i < reader.call_count && reader.calls[i].is_complete; i++) {
        assert_json(&reader.calls[i].arguments);
    }
    lw_reply_close(&reader);
    return is_whole;
}

static bool run_as_tool(json_t *schema, lw_string reply, lw_string signs)
{
    const lw_call_syntax *own = lw_find_call_syntax(signs);
    json_t *list = json_pack("[{ss sO}]", "name", "f", "parameters", schema);
    lw_tools tools;
    bool ok = fuzz_ok(lw_tools_read(&tools, list, NULL)) &&
              read_reply(&(lw_reply_form){.marks = lw_find_thought_marks(signs),
                                          .tools = &tools,
                                          .syntax = own ? own : &lw_general_syntax},
                         reply);
    lw_tools_free(&tools);
    json_decref(list);
    return ok;
}

static bool run(lw_string input)
{
    lw_string text = fuzz_take(&input);
    lw_string reply = fuzz_take(&input);
    json_t *source = NULL;
    lw_schema *schema = NULL;
    bool ok = fuzz_ok(lw_json_parse_value(&source, text.text, text.length, "the schema", NULL));
    ok = ok && (input.length > 0 ? run_as_tool(source, reply, input)
                                 : fuzz_ok(lw_schema_compile(&schema, source, (lw_schema_options){0})) &&
                                       read_reply(&(lw_reply_form){.schema = schema}, reply));
    lw_schema_free(schema);
    json_decref(source);
    return ok;
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_json};
