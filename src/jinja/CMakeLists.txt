pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

lw_add_layer(jinja
  SOURCES access.c interpreter.c jinja.c json.c lexer.c machine.c operators.c parser.c print.c text.c value.c
          builtins/builtin.c builtins/filters.c builtins/functions.c builtins/methods.c builtins/predicates.c
          builtins/sequences.c
  USES lw_base PkgConfig::JANSSON PkgConfig::UTF8PROC m)
