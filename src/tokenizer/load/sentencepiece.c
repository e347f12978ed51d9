/* The model file of SentencePiece, which is a protocol buffer. */
#include "base/error.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "tokenizer/load/pieces.h"

/* Kinds of value on the wire. */
enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

/* Field numbers, from sentencepiece_model.proto. */
enum {
    MODEL_PIECE = 1,
    MODEL_TRAINER = 2,
    MODEL_NORMALIZER = 3,

    PIECE_TEXT = 1,
    PIECE_SCORE = 2,
    PIECE_TYPE = 3,

    TRAINER_ALGORITHM = 3,
    TRAINER_WHITESPACE_AS_SUFFIX = 24,
    TRAINER_BOS = 41,
    TRAINER_EOS = 42,

    NORMALIZER_CHARSMAP = 2,
    NORMALIZER_ADD_DUMMY_PREFIX = 3,
    NORMALIZER_REMOVE_EXTRA_WHITESPACES = 4,
    NORMALIZER_ESCAPE_WHITESPACES = 5
};

enum {
    ALGORITHM_UNIGRAM = 1,
    ALGORITHM_BPE = 2
};

/* Of `value` and `bytes`, the one that the field does not have is empty. */
typedef struct proto_field {
    uint64_t number;
    uint64_t value;
    lw_string bytes;
} proto_field;

typedef struct model {
    lw_pieces *pieces;
    lw_piece *piece; /* the one being read */
    lw_sentencepiece_settings *settings;
    uint64_t algorithm;
    bool whitespace_as_suffix;
    bool has_normalizer; /* it comes last, so a file without it was cut off */
    bool has_charsmap;
    bool remove_extra_whitespaces;
    bool escape_whitespaces;
} model;

typedef lw_status (*field_fn)(model *self, const proto_field *item);

static bool take_bytes(lw_string *out, lw_string *rest, uint64_t count)
{
    if (count > rest->length) {
        return false;
    }
    *out = (lw_string){rest->text, count};
    *rest = (lw_string){rest->text + count, rest->length - count};
    return true;
}

static bool take_varint(uint64_t *out, lw_string *rest)
{
    *out = 0;
    lw_string byte;
    for (unsigned shift = 0; shift < 64 && take_bytes(&byte, rest, 1); shift += 7) {
        *out |= (uint64_t)((uint8_t)byte.text[0] & 0x7FU) << shift;
        if ((uint8_t)byte.text[0] < 0x80) {
            return true;
        }
    }
    return false;
}

static bool take_fixed(uint64_t *out, lw_string *rest, size_t width)
{
    lw_string bytes;
    if (!take_bytes(&bytes, rest, width)) {
        return false;
    }
    *out = lw_little_endian((const uint8_t *)bytes.text, width);
    return true;
}

static bool take_field(proto_field *out, lw_string *rest)
{
    uint64_t key = 0;
    uint64_t length = 0;
    if (!take_varint(&key, rest)) {
        return false;
    }
    *out = (proto_field){.number = key >> 3, .bytes = {"", 0}};
    switch (key & 7) {
    case WIRE_VARINT:
        return take_varint(&out->value, rest);
    case WIRE_FIXED64:
        return take_fixed(&out->value, rest, sizeof(uint64_t));
    case WIRE_FIXED32:
        return take_fixed(&out->value, rest, sizeof(uint32_t));
    case WIRE_BYTES:
        return take_varint(&length, rest) && take_bytes(&out->bytes, rest, length);
    default:
        return false;
    }
}

static lw_status each_field(model *self, lw_string message, field_fn visit)
{
    while (message.length > 0) {
        proto_field item;
        if (!take_field(&item, &message)) {
            return LW_FAIL(LW_ERROR_FORMAT, "not a SentencePiece model, or a damaged one; download it again");
        }
        LW_TRY(visit(self, &item));
    }
    return LW_OK;
}

static lw_status read_piece(model *self, const proto_field *item)
{
    if (item->number == PIECE_TEXT) {
        self->piece->text = item->bytes;
    } else if (item->number == PIECE_SCORE) {
        self->piece->score = lw_bits_float((uint32_t)item->value);
    } else if (item->number == PIECE_TYPE) {
        if (item->value < LW_PIECE_NORMAL || item->value > LW_PIECE_BYTE) {
            return LW_FAIL(LW_ERROR_FORMAT, "token %zu is of an unknown type", self->pieces->count - 1);
        }
        self->piece->type = (lw_piece_type)item->value;
    }
    return LW_OK;
}

static lw_status read_trainer(model *self, const proto_field *item)
{
    if (item->number == TRAINER_ALGORITHM) {
        self->algorithm = item->value;
    } else if (item->number == TRAINER_WHITESPACE_AS_SUFFIX) {
        self->whitespace_as_suffix = item->value != 0;
    } else if (item->number == TRAINER_BOS) {
        self->settings->bos = (int32_t)item->value;
    } else if (item->number == TRAINER_EOS) {
        self->settings->eos = (int32_t)item->value;
    }
    return LW_OK;
}

static lw_status read_normalizer(model *self, const proto_field *item)
{
    if (item->number == NORMALIZER_CHARSMAP) {
        self->has_charsmap = item->bytes.length > 0;
    } else if (item->number == NORMALIZER_ADD_DUMMY_PREFIX) {
        self->settings->add_dummy_prefix = item->value != 0;
    } else if (item->number == NORMALIZER_REMOVE_EXTRA_WHITESPACES) {
        self->remove_extra_whitespaces = item->value != 0;
    } else if (item->number == NORMALIZER_ESCAPE_WHITESPACES) {
        self->escape_whitespaces = item->value != 0;
    }
    return LW_OK;
}

static lw_status read_model(model *self, const proto_field *item)
{
    switch (item->number) {
    case MODEL_PIECE:
        LW_TRY(lw_pieces_at(&self->piece, self->pieces, (int64_t)self->pieces->count));
        self->piece->type = LW_PIECE_NORMAL;
        self->piece->normalized = true;
        return each_field(self, item->bytes, read_piece);
    case MODEL_TRAINER:
        return each_field(self, item->bytes, read_trainer);
    case MODEL_NORMALIZER:
        self->has_normalizer = true;
        return each_field(self, item->bytes, read_normalizer);
    default:
        return LW_OK;
    }
}

static lw_status refuse_if(bool set, const char *setting)
{
    return set ? LW_FAIL(LW_ERROR_UNSUPPORTED, "SentencePiece with %s is not supported", setting) : LW_OK;
}

lw_status lw_sentencepiece_read(lw_pieces *pieces, lw_sentencepiece_settings *settings, lw_string file)
{
    /* These are what the format means by a field that is absent. */
    *settings = (lw_sentencepiece_settings){.add_dummy_prefix = true, .bos = 1, .eos = 2};
    model self = {.pieces = pieces,
                  .settings = settings,
                  .algorithm = ALGORITHM_UNIGRAM,
                  .remove_extra_whitespaces = true,
                  .escape_whitespaces = true};
    pieces->alphabet = LW_ALPHABET_SENTENCEPIECE;
    LW_TRY(each_field(&self, file, read_model));
    if (!self.has_normalizer) {
        return LW_FAIL(LW_ERROR_FORMAT, "the model ends before its settings; download it again");
    }
    LW_TRY(refuse_if(self.algorithm != ALGORITHM_BPE, "Unigram, or any other algorithm than BPE,"));
    LW_TRY(refuse_if(self.has_charsmap, "normalisation rules (precompiled_charsmap)"));
    LW_TRY(refuse_if(self.remove_extra_whitespaces, "remove_extra_whitespaces"));
    LW_TRY(refuse_if(self.whitespace_as_suffix, "treat_whitespace_as_suffix"));
    return refuse_if(!self.escape_whitespaces, "escape_whitespaces off");
}
