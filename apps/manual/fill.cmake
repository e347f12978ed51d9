# Writes FILE from its template, with what PROGRAM prints for it in place of @TABLES@.
execute_process(COMMAND ${PROGRAM} ${FILE} OUTPUT_VARIABLE TABLES OUTPUT_STRIP_TRAILING_WHITESPACE
                RESULT_VARIABLE result)
if(NOT result EQUAL 0)
  message(FATAL_ERROR "${PROGRAM} ${FILE} failed: ${result}")
endif()

string(TIMESTAMP DATE "%Y-%m-%d" UTC) # or that of SOURCE_DATE_EPOCH
file(READ ${CMAKE_CURRENT_LIST_DIR}/${FILE}.in template)
string(CONFIGURE "${template}" text @ONLY)
file(WRITE ${FILE} "${text}")
