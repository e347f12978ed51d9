lw_add_test(jinja SOURCES test_jinja.c USES lw_jinja)
