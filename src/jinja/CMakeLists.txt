pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

lw_add_layer(jinja
  SOURCES access.c builtin.c evaluate.c execute.c filters.c functions.c jinja.c lexer.c machine.c methods.c
          operators.c parse_expression.c parse_statement.c parser.c predicates.c print.c
          sequences.c text.c value.c
  USES lw_base PkgConfig::UTF8PROC m)
