/* Longwave runs pretrained language models on input of any length, in fixed memory.
 *
 * Load a model (model.h), and hold a conversation with it (conversation.h). Or work with the parts of that:
 * make a stream for each sequence (stream.h), and turn text into tokens for it (text.h), laid out by a chat
 * template (chat.h). A stream can recall what it read long ago (recall.h), and be copied or saved (state.h).
 * A reply can be held to a JSON Schema (schema.h). The wave field (field.h) and its packet rectifier
 * (rectifier.h) need no model. The conventions that all calls share are in common.h. */
#ifndef LONGWAVE_LONGWAVE_H
#define LONGWAVE_LONGWAVE_H

#include <longwave/chat.h>
#include <longwave/common.h>
#include <longwave/conversation.h>
#include <longwave/device.h>
#include <longwave/field.h>
#include <longwave/model.h>
#include <longwave/observer.h>
#include <longwave/recall.h>
#include <longwave/rectifier.h>
#include <longwave/schema.h>
#include <longwave/state.h>
#include <longwave/stream.h>
#include <longwave/text.h>

#endif
