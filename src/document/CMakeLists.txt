pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET GLOBAL libarchive)
pkg_check_modules(XML REQUIRED IMPORTED_TARGET GLOBAL libxml-2.0)
pkg_check_modules(GIT REQUIRED IMPORTED_TARGET GLOBAL libgit2)

lw_add_layer(document
  SOURCES css.c document.c docx.c epub.c folder.c formula.c html.c html_parser.c ignores.c numbering.c odt.c
          pdf.c pdf_columns.c pdf_page.c pdf_rows.c pdf_words.c styles.c symbols.c unpack.c writer.c xml.c
  USES lw_formats lw_textfile PkgConfig::ARCHIVE PkgConfig::XML PkgConfig::GIT PkgConfig::UTF8PROC)
