/* The tokenizer of a folder, in any of its formats. The pieces are a text to encode, and then the files. */
#include <stdlib.h>

#include "base/numbers.h"
#include "mutate.h"
#include "tokenizer/load/pieces.h"
#include "use.h"

#define MARK LW_SPACE_MARK
#define TEXT "<s> ab  aab\n\n12 e\xCC\x81\xC3\xA9 </s> cb<t>\xFF" FUZZ_NEXT
#define ADDED                                                                                                \
    "'added_tokens':[{'id':0,'content':'<s>','special':true,'rstrip':true,'single_word':false},"             \
    "{'id':8,'content':'cb','normalized':true,'lstrip':true}]"
#define BYTE_MODEL                                                                                           \
    "'model':{'type':'BPE','dropout':null,'ignore_merges':true,'merges':[['a','b'],['\u0120','ab']],"        \
    "'vocab':{'<s>':0,'a':1,'b':2,'ab':3,'\u0120':4,'\u0120ab':5,'\u00C3':6,'1':7}}"
#define PIECE_MODEL                                                                                          \
    "'model':{'byte_fallback':true,'fuse_unk':true,'unk_token':'<u>','merges':['#version','a b','" MARK      \
    " ab'],'vocab':{'<s>':0,'a':1,'b':2,'ab':3,'" MARK "':4,'" MARK "ab':5,'<0x0A>':6,'<u>':7}}"

static const char *const names[] = {
    "tokenizer.json",          "tokenizer.model",        "tokenizer_config.json",
    "added_tokens.json",       "generation_config.json", "config.json",
    "special_tokens_map.json", "chat_template.json",     "tekken.json"};

static const char *const seeds[] = {
    TEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT
    "{'config':{'pattern':'[a-z]+|.','default_vocab_size':6,'default_num_special_tokens':3},"
    "'special_tokens':[{'rank':0,'token_str':'<s>'}],'vocab':[{'rank':0,'token_bytes':'YQ=='},"
    "{'rank':1,'token_bytes':'Yg=='},{'rank':2,'token_bytes':'YWI='}]}",
    TEXT "{" ADDED ",'pre_tokenizer':{'type':'ByteLevel'},'decoder':{'type':'ByteLevel'}," BYTE_MODEL
         "}" FUZZ_NEXT FUZZ_NEXT "{'bos_token':{'content':'<s>'},'add_bos_token':true,'eos_token':'cb',"
         "'chat_template':[{'name':'default','template':'{{eos_token}}'}]}" FUZZ_NEXT FUZZ_NEXT
         "{'eos_token_id':[1,2]}" FUZZ_NEXT "{'eos_token_id':3}",
    TEXT "{" ADDED ",'normalizer':{'type':'NFC'},'pre_tokenizer':{'type':'Sequence','pretokenizers':["
         "{'type':'Digits','individual_digits':true},"
         "{'type':'Split','behavior':'Isolated','pattern':{'Regex':' ?\\\\p{L}+|\\\\s+(?!\\\\S)|[^a]{1,2}'}},"
         "{'type':'Split','behavior':'Isolated','pattern':{'String':'.'}},"
         "{'type':'ByteLevel','add_prefix_space':false,'use_regex':false}]}," BYTE_MODEL "}",
    TEXT
    "{" ADDED ",'normalizer':{'type':'Sequence','normalizers':[{'type':'Prepend','prepend':'" MARK "'},"
    "{'type':'Replace','pattern':{'String':' '},'content':'" MARK "'}]},"
    "'post_processor':{'type':'TemplateProcessing','single':[{'SpecialToken':{'id':'s'}},{'Sequence':{}}],"
    "'special_tokens':{'s':{'ids':[0]}}}," PIECE_MODEL "}",
    TEXT "{" ADDED ",'pre_tokenizer':{'type':'Metaspace','replacement':'" MARK "','prepend_scheme':'first',"
         "'split':true},'decoder':{'type':'Sequence','decoders':[{'type':'Fuse'}]}," PIECE_MODEL
         "}" FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT FUZZ_NEXT "{'bos_token':'<s>'}" FUZZ_NEXT
         "{'chat_template':'{{bos_token}}'}",
};

static void put_text(test_bytes *to, const char *text)
{
    test_put(to, text, strlen(text));
}

static void put_piece(test_bytes *to, const char *text, lw_piece_type type, float score)
{
    uint8_t length = (uint8_t)strlen(text);
    test_put(to, (uint8_t[]){1 << 3 | 2, (uint8_t)(length + 9), 1 << 3 | 2, length}, 4);
    put_text(to, text);
    test_put(to, (uint8_t[]){3 << 3, (uint8_t)type, 2 << 3 | 5}, 3);
    test_put_uint(to, lw_float_bits(score), 4);
}

static void seed_sentencepiece(const char *other_files)
{
    static const char *const normal[] = {"ab", (MARK "a"), "a", "b", MARK, "\xC3\xA9"};
    test_bytes input = {0};
    put_text(&input, TEXT FUZZ_NEXT);
    put_piece(&input, "<unk>", LW_PIECE_UNKNOWN, 0);
    put_piece(&input, "<s>", LW_PIECE_CONTROL, 0);
    put_piece(&input, "<0x0A>", LW_PIECE_BYTE, 0);
    put_piece(&input, "cb", LW_PIECE_USER_DEFINED, 0);
    for (size_t i = 0; i < LW_COUNT(normal); i++) {
        put_piece(&input, normal[i], LW_PIECE_NORMAL, -(float)i);
    }
    test_put(&input, "\x12\x08\x18\x02\xC8\x02\x01\xD0\x02\x01", 10); /* BPE, the BOS and the EOS */
    test_put(&input, "\x1A\x06\x20\x00\x18\x01\x28\x01", 8);          /* the normaliser */
    put_text(&input, other_files);
    fuzz_seed(input.data, input.length);
    free(input.data);
}

static void prepare(void)
{
    for (size_t i = 0; i < LW_COUNT(seeds); i++) {
        fuzz_seed_json(seeds[i]);
    }
    seed_sentencepiece("");
    seed_sentencepiece(FUZZ_NEXT
                       "{\"legacy\":false,\"add_prefix_space\":true,\"added_tokens_decoder\":{\"11\":"
                       "{\"content\":\"</s>\",\"special\":true,\"lstrip\":true}}}" FUZZ_NEXT "{\"<t>\":10}");
    /* A tiktoken file is parsed whole, but only one of 128,000 tokens loads. */
    fuzz_seed_refused(FUZZ_NEXT FUZZ_NEXT "IQ== 0\nIiM= 1\r\nYWJj 2\n");
}

static bool run(lw_string input)
{
    lw_string text = fuzz_take(&input);
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        fuzz_place(names[i], fuzz_take(&input));
    }
    lw_tokenizer *tokenizer = NULL;
    bool ok = fuzz_ok(lw_tokenizer_load(&tokenizer, fuzz_folder())) && fuzz_use_tokenizer(tokenizer, text);
    if (ok) {
        (void)fuzz_use_template(tokenizer, NULL, text);
    }
    lw_tokenizer_free(tokenizer);
    return ok;
}

const fuzz_target fuzz_this = {prepare, run, fuzz_mutate_json};
