#include "support/tiny_tokenizer.h"

#include "base/numbers.h"
#include "support/tiny_model.h"

#define SPACE "\xC4\xA0" /* U+0120 stands for the byte 0x20 */

static const char *const merges[] = {SPACE " t", "h e", SPACE "t he", "i n", "in g"};

/* From TINY_END_OF_TEXT on. */
static const char *const long_tokens[] = {
    "<|endoftext|>", "<|im_start|>", "<|im_end|>", (SPACE "t"), "he", (SPACE "the"), "in", "ing",
};

static const char chat_template[] =
    "{% for message in messages %}"
    "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

static bool is_special(size_t id)
{
    return id >= TINY_END_OF_TEXT && id < TINY_FIRST_MERGE;
}

static bool is_printable(size_t byte)
{
    return (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
}

/* Byte-level BPE spells a printable byte as itself, and the others as the characters from U+0100 on. */
static const char *token_text(char room[3], size_t id)
{
    if (id >= TINY_END_OF_TEXT) {
        return long_tokens[id - TINY_END_OF_TEXT];
    }
    size_t code = id;
    if (!is_printable(id)) {
        code = 0x100;
        for (size_t byte = 0; byte < id; byte++) {
            code += !is_printable(byte);
        }
    }
    room[0] = (char)(code < 0x80 ? code : 0xC0 | code >> 6);
    room[1] = (char)(code < 0x80 ? 0 : 0x80 | (code & 0x3F));
    room[2] = '\0';
    return room;
}

static json_t *model_json(void)
{
    json_t *vocab = json_object();
    for (size_t id = 0; id < TINY_TOKENS; id++) {
        char room[3];
        json_object_set_new(vocab, token_text(room, id), json_integer((json_int_t)id));
    }
    json_t *pairs = json_array();
    for (size_t i = 0; i < LW_COUNT(merges); i++) {
        json_array_append_new(pairs, json_string(merges[i]));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "BPE", "vocab", vocab, "merges", pairs);
}

static json_t *added_tokens_json(void)
{
    json_t *added = json_array();
    for (int id = TINY_END_OF_TEXT; id < TINY_FIRST_MERGE; id++) {
        json_array_append_new(added,
                              json_pack("{s:i, s:s, s:b, s:b, s:b, s:b, s:b}", "id", id, "content",
                                        long_tokens[id - TINY_END_OF_TEXT], "single_word", false, "lstrip",
                                        false, "rstrip", false, "normalized", false, "special", true));
    }
    return added;
}

static json_t *byte_level_json(void)
{
    return json_pack("{s:s, s:b, s:b, s:b}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets",
                     true, "use_regex", true);
}

void tiny_tokenizer_write(const char *folder)
{
    test_write_json(folder, "tokenizer.json",
                    json_pack("{s:s, s:o, s:n, s:o, s:n, s:o, s:o}", "version", "1.0", "added_tokens",
                              added_tokens_json(), "normalizer", "pre_tokenizer", byte_level_json(),
                              "post_processor", "decoder", byte_level_json(), "model", model_json()));
    test_write_json(folder, "tokenizer_config.json",
                    json_pack("{s:s, s:s, s:s}", "tokenizer_class", "PreTrainedTokenizerFast", "eos_token",
                              "<|im_end|>", "chat_template", chat_template));
}

void tiny_tokenizer_add_to_gguf(test_gguf *gguf)
{
    enum {
        NORMAL = 1,
        CONTROL = 3
    };
    test_gguf_string(gguf, "tokenizer.ggml.model", "gpt2");
    test_gguf_string(gguf, "tokenizer.ggml.pre", "gpt-2");
    test_gguf_string(gguf, "tokenizer.chat_template", chat_template);
    test_gguf_uint(gguf, "tokenizer.ggml.eos_token_id", TINY_IM_END);

    test_gguf_array(gguf, "tokenizer.ggml.tokens", GGUF_STRING, TINY_TOKENS);
    for (size_t id = 0; id < TINY_TOKENS; id++) {
        char room[3];
        test_put_string(&gguf->metadata, token_text(room, id));
    }
    test_gguf_array(gguf, "tokenizer.ggml.token_type", GGUF_I32, TINY_TOKENS);
    for (size_t id = 0; id < TINY_TOKENS; id++) {
        test_put_uint(&gguf->metadata, is_special(id) ? CONTROL : NORMAL, 4);
    }
    test_gguf_array(gguf, "tokenizer.ggml.merges", GGUF_STRING, LW_COUNT(merges));
    for (size_t i = 0; i < LW_COUNT(merges); i++) {
        test_put_string(&gguf->metadata, merges[i]);
    }
}
