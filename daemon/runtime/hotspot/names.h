/* Turns the JVM's own spellings into those of Java source. Results are valid UTF-8, for g_free().
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Class files spell a character past U+FFFF as two surrogates of three bytes each. */
char *java_text_from_modified_utf8(const uint8_t *bytes, size_t length);

char *java_text_from_utf16(const uint16_t *units, size_t count);
char *java_text_from_latin1(const uint8_t *bytes, size_t length);

/* Cuts, in place, what differs from run to run in the name of a lambda or another hidden class:
 * "A$$Lambda$14+0x00007f3c8c001200" becomes "A$$Lambda". */
void java_class_drop_address(char *name);

/* "java/lang/String" gives "java.lang.String", "[[I" gives "int[][]", and "[Ljava/lang/Object;"
 * gives "java.lang.Object[]". */
char *java_type_name(const char *internal_name);
