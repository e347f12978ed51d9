/* longwave extract: the text that the model would be given. */
#include "base/error.h"
#include "cli/command.h"
#include "cli/setup/input.h"
#include "cli/term/output.h"
#include "textfile/place.h"

/* A line in brackets names each source, but for a lone file's own. */
static lw_status print_file(bool *ends_line, lw_text_file *file, bool is_named)
{
    for (;; is_named = false) {
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(lw_text_file_next(&text, &length, file));
        if (length == 0) {
            return cli_flush();
        }
        lw_text_origin origin = lw_text_file_origin(file);
        if (is_named || origin.starts_file || origin.starts_place) {
            char source[PATH_MAX];
            lw_name_source(source, sizeof source, origin.file ? origin.file : lw_text_file_name(file),
                           origin.place);
            cli_print("%s[%s]\n", *ends_line ? "" : "\n", source);
        }
        cli_write(text, length);
        *ends_line = text[length - 1] == '\n';
        LW_TRY(cli_output_closed() ? cli_flush() : LW_OK);
    }
}

static lw_status run(const cli_settings *settings)
{
    const char *argument = settings->argument;
    if ((settings->files.count > 0) == (argument != NULL)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "extract needs a file or a folder, or several after -f");
    }
    cli_inputs files;
    lw_status status = cli_inputs_open(&files, argument ? &(cli_texts){&argument, 1} : &settings->files,
                                       cli_documents(settings));
    bool ends_line = true;
    for (size_t i = 0; i < files.count && status == LW_OK; i++) {
        status = print_file(&ends_line, files.parts[i].file, files.count > 1);
        lw_text_file_close(files.parts[i].file);
    }
    cli_inputs_close(&files);
    return status;
}

const cli_command cli_extract_command = {
    .name = "extract",
    .usage = "[FILE]",
    .argument = "FILE",
    .summary = "print the text that is read of a document or a folder",
    .details =
        "Prints the text that run and chat take out of a document or a folder. A line in brackets, which "
        "the model does not read, names each file, page or section. Needs no model.",
    .example = "report.pdf",
    .options = CLI_FILES_OPTIONS | CLI_BIT(CLI_QUIET) | CLI_BIT(CLI_HELP),
    .run = run,
};
