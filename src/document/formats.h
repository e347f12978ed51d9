/* What the readers of the formats share. */
#ifndef LW_DOCUMENT_FORMATS_H
#define LW_DOCUMENT_FORMATS_H

#include "document/css.h"
#include "document/document.h"
#include "document/writer.h"

/* One document on its way to the spool. */
typedef struct lw_conversion {
    const char *name;
    const lw_documents *documents;
    bool is_source; /* it is in a repository, so HTML stays as it is */
    double started; /* in the thread's own seconds of CPU */
    uint64_t parsed_bytes;
    lw_writer writer;
} lw_conversion;

/* Adds a file's text to the spool, or else nothing. */
lw_status lw_convert(const char *name, lw_file_part file, bool is_source, const lw_documents *documents);

/* Whether its start is that of text, or of something that may hold text. */
bool lw_may_hold_text(lw_file_part file, const char *name);

/* For a parser that has taken so many more bytes. Fails if the writer has, if the user wants to stop, or if
 * the parser is taking far longer than any real file needs. */
lw_status lw_conversion_advance(lw_conversion *c, size_t bytes);

lw_status lw_refuse_damaged(const lw_conversion *c, const char *cause);
lw_status lw_refuse_encrypted(const lw_conversion *c);

typedef struct lw_package lw_package;

lw_status lw_convert_pdf(lw_conversion *c, lw_file_part file);
lw_status lw_convert_docx(lw_conversion *c, const lw_package *package);
lw_status lw_convert_odt(lw_conversion *c, const lw_package *package);
lw_status lw_convert_epub(lw_conversion *c, const lw_package *package);

/* `book` has the styles of the EPUB that the page is a chapter of, or is NULL. */
lw_status lw_convert_html(lw_conversion *c, lw_file_part file, lw_css *book);

/* Adds all the text of a folder to the spool. */
lw_status lw_convert_folder(const char *path, const lw_documents *documents);

#endif
