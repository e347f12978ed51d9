/* A tape. The pieces are a question, text that is appended, and the front and the back of the segment that
 * the file holds before that. The segment gets its checksums here. */
#include <stdlib.h>

#include "base/numbers.h"
#include "fuzz.h"
#include "tape/seal.h"
#include "tape/search/search.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/toy.h"

static lw_tokenizer *tokenizer;
static lw_ring *ring;

/* A token for each byte, but a form feed starts a source, and the first controls are the other tokens. */
static bool append(lw_string text)
{
    bool ok = true;
    for (size_t i = 0; ok && i < text.length; i++) {
        lw_tape_frame frame = (uint8_t)text.text[i];
        if (frame == '\f') {
            ok = fuzz_ok(lw_ring_append(ring, '\n' | LW_FRAME_MARKED,
                                        &(lw_segment_mark){.line = i, .source = "file"}));
        } else {
            ok = fuzz_ok(lw_ring_append(ring, frame < '\b' ? TOY_FIRST_MERGE + frame : frame, NULL));
        }
    }
    return ok;
}

static void seed(const char *first_pieces, const char *stored)
{
    lw_ring_restart(ring, 0);
    assert_true(append((lw_string){stored, strlen(stored)}));
    lw_draft_finish(&ring->draft);
    const lw_header *header = &ring->draft.header;
    size_t records = LW_SEGMENT_BYTES - header->record_bytes;
    size_t front = records;
    while (ring->draft.image[front - 1] == 0) {
        front--;
    }
    test_bytes input = {0};
    test_put(&input, first_pieces, strlen(first_pieces));
    test_put(&input, ring->draft.image, front);
    test_put(&input, FUZZ_NEXT, strlen(FUZZ_NEXT));
    test_put(&input, ring->draft.image + records, header->record_bytes);
    fuzz_seed(input.data, input.length);
    free(input.data);
}

static void prepare(void)
{
    json_t *toy = toy_json("['_ t', 'h e', '_t he', '. _', 'e s']");
    toy_add(toy, "<|end|>", true);
    tokenizer = toy_load(toy, fuzz_folder());
    ring = calloc(1, sizeof *ring);
    assert_non_null(ring);
    assert_ok(lw_store_open(&ring->store, "tape", fuzz_folder()));
    assert_ok(lw_stemmer_open(&ring->draft.stemmer));
    ring->slots = 2;
    ring->draft.vocabulary = &tokenizer->vocabulary;

    seed(
        "What is the code of room12?" FUZZ_NEXT "Was it 7?\5 No\3Try\2 door." FUZZ_NEXT,
        "\fIt rained all day, Mr. Lee said.\nThe code of room12 is 4711. \"Keep it!\"\n\n\f- a: 1\n- b: 2\n");
    seed("Chapter II, 1284500?" FUZZ_NEXT "def f(x):\n    return x\n\n## 3.1 A\na,b,c\n1,2,3\n" FUZZ_NEXT,
         "CHAPTER 2\n\nA sum of 1,284,500 \\u00e9 %C3%A9 &#233; bro-\nken.\n");
    seed("caf\xC3\xA9s \xE4\xB8\xAD\xE6\x96\x87 maxRetry" FUZZ_NEXT
         "\xE4\xB8\xAD\xE6\x96\x87\xE3\x80\x82 int max_retry = 3;\r\nCAFE\xCC\x81 stopped running." FUZZ_NEXT,
         "a");
}

static size_t store(lw_string front, lw_string back)
{
    static uint8_t image[LW_SEGMENT_BYTES];
    memset(image, 0, sizeof image);
    memcpy(image, front.text, lw_min(front.length, sizeof image));
    back.length = lw_min(back.length, sizeof image);
    memcpy(image + sizeof image - back.length, back.text, back.length);
    size_t frames = test_seal_segment(image);

    ring->header = (lw_header){0};
    ring->oldest = ring->start = 0;
    assert_ok(lw_store_write(&ring->store, 0, image, sizeof image));
    lw_draft_begin(&ring->draft, 1, frames);
    return frames;
}

static bool look_up(lw_tape_query query)
{
    static lw_search search;
    lw_tape_found found = {0};
    if (!fuzz_ok(lw_search_run(&found, &search, ring, &query))) {
        return false;
    }
    uint64_t free_from = query.from;
    size_t spent = 0;
    for (const lw_tape_passage *passage = found.passages; passage < found.passages + found.count; passage++) {
        assert_true(passage->count > 0 && passage->start >= free_from);
        free_from = passage->start + passage->count;
        assert_true(passage->heading.start <= passage->heading.end && passage->heading.end <= passage->start);
        spent += passage->count + lw_range_length(passage->heading) + query.overhead;
        lw_segment_mark mark;
        if (!fuzz_ok(lw_ring_locate(&mark, ring, passage->start))) {
            return false;
        }
    }
    assert_true(found.count <= query.most && free_from <= lw_max(query.from, query.before));
    assert_true(spent <= query.budget);
    return true;
}

static bool look_up_all(lw_tape_query query)
{
    bool ok = true;
    for (query.aim = LW_AIM_WORDS; ok && query.aim <= LW_AIM_ODD; query.aim++) {
        ok = look_up(query);
    }
    return ok;
}

static bool run(lw_string input)
{
    lw_string question = fuzz_take(&input);
    lw_string text = fuzz_take(&input);
    lw_string front = fuzz_take(&input);
    size_t stored = store(front, input);
    assert_true(append(text));

    uint64_t end = lw_ring_end(ring);
    lw_tape_query wide = {.text = question.text,
                          .length = question.length,
                          .before = end,
                          .budget = 256,
                          .overhead = 2,
                          .most = LW_TAPE_MAX_PASSAGES};
    lw_tape_query narrow = {.text = question.text,
                            .length = question.length,
                            .from = end / 4,
                            .before = end - end / 4,
                            .budget = question.length,
                            .overhead = 1,
                            .most = 2};
    narrow.context = (lw_tape_range){narrow.before, end};
    bool ok = look_up_all(wide) && look_up_all(narrow) && fuzz_ok(lw_ring_cut(ring, stored - stored / 8)) &&
              append(question);
    wide.before = lw_ring_end(ring);
    return ok && look_up(wide);
}

const fuzz_target fuzz_this = {prepare, run, NULL};
