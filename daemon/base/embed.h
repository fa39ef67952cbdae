/* Puts a file into the binary. EMBED_FILE(schema_sql, "schema/001.sql") at file scope defines the
 * string `schema_sql`, with a NUL after it. A path is relative to the project or to the build
 * directory, as "ui/app.js" is. */
#pragma once

#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char(name)[] __attribute__((visibility("hidden")))
