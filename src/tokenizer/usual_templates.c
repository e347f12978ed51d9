#include "tokenizer/usual_templates.h"

#include <string.h>

#include "base/numbers.h"

static const struct {
    const char *token;
    const char *source;
} templates[] = {
    /* Gemma has no system role, so that text opens the next turn. */
    {"<start_of_turn>",
     "{{ bos_token }}{% for m in messages %}"
     "{% if loop.first or messages[loop.index0 - 1].role != 'system' %}"
     "{{ '<start_of_turn>' + ('model' if m.role == 'assistant' else 'user') + '\\n' }}{% endif %}"
     "{% if m.role == 'system' %}{{ m.content + '\\n\\n' }}"
     "{% else %}{{ m.content | trim + '<end_of_turn>\\n' }}{% endif %}{% endfor %}"
     "{% if add_generation_prompt %}{{ '<start_of_turn>model\\n' }}{% endif %}"},
    {"<|turn>", "{{ bos_token }}{% for m in messages %}"
                "{{ '<|turn>' + ('model' if m.role == 'assistant' else m.role) + '\\n' + m.content | trim + "
                "'<turn|>\\n' }}"
                "{% endfor %}{% if add_generation_prompt %}{{ '<|turn>model\\n' }}{% endif %}"},
    {"[SYSTEM_PROMPT]", "{{ bos_token }}{% for m in messages %}"
                        "{% if m.role == 'system' %}[SYSTEM_PROMPT]{{ m.content }}[/SYSTEM_PROMPT]"
                        "{% elif m.role == 'assistant' %}{{ m.content + eos_token }}"
                        "{% else %}[INST]{{ m.content }}[/INST]{% endif %}{% endfor %}"},
    {"<|im_start|>",
     "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}{% endfor %}"
     "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"},
};

lw_string lw_usual_template(const lw_vocabulary *vocabulary)
{
    for (size_t i = 0; i < LW_COUNT(templates); i++) {
        lw_string name = {templates[i].token, strlen(templates[i].token)};
        if (lw_vocabulary_find_name(vocabulary, name) != LW_NO_TOKEN) {
            return (lw_string){templates[i].source, strlen(templates[i].source)};
        }
    }
    return (lw_string){NULL, 0};
}
