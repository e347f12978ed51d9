"""A tiny model that knows its lines. Each token has one successor, and the template ends with a cue."""

import json
from pathlib import Path

import numpy as np
import tiny_model
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

TEMPLATE = """\
{%- macro cue(role) -%}
  {{- '<after>' if role == 'tool' else '<busy>' if tools else '<deep>' if enable_thinking else '<plain>' -}}
{%- endmacro -%}
{%- if tools -%}
  {{- '<|im_start|>system\\n<tools>\\n' -}}
  {%- for tool in tools -%}{{- tool | tojson -}}{{- '\\n' -}}{%- endfor -%}
  {{- '</tools><|im_end|>\\n' -}}
{%- endif -%}
{%- for m in messages -%}
  {{- '<|im_start|>' + m.role + '\\n' -}}
  {%- if m.role == 'assistant' -%}{{- cue(loop.previtem.role if loop.previtem else '') -}}{%- endif -%}
  {%- if m.reasoning_content -%}{{- '<think>\\n' + m.reasoning_content + '\\n</think>\\n\\n' -}}{%- endif -%}
  {{- m.content -}}
  {%- for call in m.tool_calls or [] -%}
    {{- '\\n<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' -}}
    {{- call.function.arguments | tojson -}}{{- '}\\n</tool_call>' -}}
  {%- endfor -%}
  {{- '<|im_end|>\\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}{{- '<|im_start|>assistant\\n' + cue(messages[-1].role) -}}{%- endif -%}
"""

GREETING = "Good day, Zoë."
THOUGHT = "They greet me."
WISDOM = "Well met."
PREAMBLE = "Let me see."
ANSWER = "Fog in Zürich."
CALLS = [("get_weather", {"city": "Zürich", "days": 2}), ("get_time", {})]

# The cue, and then the tokens of the reply. None may come twice.
SCRIPTS = [
    ["<plain>", "Good d", "ay, Zo", "ë."],
    ["<deep>", "<think>", "\nThey gr", "eet me.\n", "</think>", "\n\nWell m", "et."],
    ["<after>", "Fog in Z", "ürich."],
    [
        *["<busy>", "Let me s", "ee.\n", "<tool_call>", '\n{"name": "get_w', 'eather", "arguments": {"ci'],
        *['ty": "Zür', 'ich", "days": 2', "}}\n", "</tool_call>", "\n<tool_", 'call>\n{"name": "get_t'],
        *['ime", "arguments": {}}\n</tool', "_call>"],
    ],
]

WEATHER = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 1}},
    "required": ["city"],
}
FUNCTIONS = [
    {"name": "get_weather", "description": "The forecast.", "parameters": WEATHER},
    {"name": "get_time", "description": "The time.", "parameters": {"type": "object", "properties": {}}},
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]


def write_model(folder: Path) -> Path:
    tiny_model.write_model(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens([script[0] for script in SCRIPTS])
    tokenizer.add_tokens([piece for script in SCRIPTS for piece in script[1:]])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    size = tokenizer.get_vocab_size()
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"vocab_size": size, "max_position_embeddings": 2**15})
    )

    # Each token of a script has an axis of its own. All others share the first, and lead to the end.
    embedding, head = np.zeros((2, size, tiny_model.HIDDEN), np.float32)
    embedding[: tiny_model.VOCABULARY, 0] = 1
    head[tiny_model.END, 0] = 4
    for script in SCRIPTS:
        tokens = [tokenizer.token_to_id(piece) for piece in script]
        for token, successor in zip(tokens, [*tokens[1:], tiny_model.END], strict=True):
            axis = 1 + token - tiny_model.VOCABULARY
            embedding[token, axis] = 1
            head[successor, axis] = 4
    # Where it may not go on with its lines, it closes what is open.
    for rank, closer in enumerate('"}]'):
        head[tokenizer.token_to_id(closer)] = 2 - rank / 2

    tensors = {name: np.zeros_like(value) for name, value in load_file(folder / "model.safetensors").items()}
    tensors["model.norm.weight"] += 1
    tensors |= {"model.embed_tokens.weight": embedding, "lm_head.weight": head}
    save_file(tensors, folder / "model.safetensors")
    return folder
