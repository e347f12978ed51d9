/* Makes a segment's checksums hold for whatever it contains. */
#ifndef LW_TESTS_SEAL_H
#define LW_TESTS_SEAL_H

#include "tape/segment.h"

/* Returns the count of tokens that it claims, or 1 if its header is impossible. */
size_t test_seal_segment(uint8_t image[LW_SEGMENT_BYTES]);

#endif
