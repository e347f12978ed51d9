/* What read_file() opens: lw_text_file_open(), but for documents and folders too. */
#include "document/document.h"

#include "base/observer.h"

/* `folder` is for private files, and may be NULL. */
LW_API lw_status lw_python_open_document(lw_text_file **out, const char *path, const char *encoding,
                                         const char *folder, const lw_observer *observer);

lw_status lw_python_open_document(lw_text_file **out, const char *path, const char *encoding,
                                  const char *folder, const lw_observer *observer)
{
    lw_documents documents = {
        {encoding, .option = lw_spell(observer, "encoding")}, folder, .observer = observer};
    return lw_document_open_alone(out, path, documents);
}
