/* Whatever a user names as a file: text, a PDF, DOCX, ODT, EPUB or HTML document, any of them compressed, or
 * a folder. docs/documents.md says what becomes of each, and docs/limits.md has the limits. */
#ifndef LW_DOCUMENT_DOCUMENT_H
#define LW_DOCUMENT_DOCUMENT_H

#include "textfile/text_file.h"

/* For the files of one message. Release the spool at any time after the last is open. */
typedef struct lw_documents {
    lw_reader_options decoding;
    const char *folder; /* for private files; NULL for the default */
    const lw_observer *observer;
    lw_spool *spool; /* NULL until one needs it */
} lw_documents;

/* All the text of a document or a folder is taken out now. Plain text and pipes are only opened. */
lw_status lw_document_open(lw_text_file **out, const char *path, lw_documents *documents);

/* For one that shares its spool with no other. */
lw_status lw_document_open_alone(lw_text_file **out, const char *path, lw_documents documents);

/* For bytes that have no path. */
lw_status lw_document_open_part(lw_text_file **out, const char *name, lw_file_part part,
                                lw_documents *documents);

/* Gives the files that would be read of a folder, in their order, and tells what is left out. */
typedef lw_status (*lw_path_fn)(void *user, const char *path);
lw_status lw_folder_list(const char *path, const lw_observer *observer, lw_path_fn on_file, void *user);

#endif
