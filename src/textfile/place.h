/* A source that names a place in a document: "report.pdf, page 41", "report.docx, § Methods", or
 * "main.c, its name" for the line that names a file among several. */
#ifndef LW_TEXTFILE_PLACE_H
#define LW_TEXTFILE_PLACE_H

#include "base/wording.h"

#define LW_NAME_PLACE "its name"

lw_phrase lw_page_place(uint64_t page);

/* A long title is cut. */
lw_phrase lw_section_place(const char *title, size_t length);

/* Writes the name of a file and a place, which may be NULL, as one source. */
void lw_name_source(char *out, size_t size, const char *file, const char *place);

/* The bytes of a source that name its file. */
size_t lw_source_file_bytes(const char *source);

static inline bool lw_source_has_place(const char *source)
{
    return source[lw_source_file_bytes(source)] != '\0';
}

bool lw_source_has_page(const char *source);
bool lw_source_is_name(const char *source);

/* Turns the source of a passage's start into that of all of it, given that of its end. */
void lw_extend_source(char *source, size_t size, const char *last);

#endif
