/* Converts Java's text encodings to UTF-8, and its internal type names to those of source code. */
#include "runtime/hotspot/names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd
};

static bool is_surrogate(uint16_t unit, uint16_t half)
{
    return (unit & 0xfc00) == half;
}

/* Unlike GLib's converter, this goes on past a lone surrogate or a NUL, which Java allows. */
char *java_text_from_utf16(const uint16_t *units, size_t count)
{
    GString *text = g_string_sized_new(count);

    for (size_t i = 0; i < count; i++) {
        gunichar character = units[i];

        if (is_surrogate(units[i], 0xd800) && i + 1 < count && is_surrogate(units[i + 1], 0xdc00))
            character = 0x10000 + ((character & 0x3ff) << 10 | (units[++i] & 0x3ff));
        g_string_append_unichar(
            text, character && g_unichar_validate(character) ? character : REPLACEMENT_CHARACTER);
    }
    return g_string_free(text, false);
}

char *java_text_from_latin1(const uint8_t *bytes, size_t length)
{
    g_autofree uint16_t *units = g_new(uint16_t, length);

    for (size_t i = 0; i < length; i++)
        units[i] = bytes[i];
    return java_text_from_utf16(units, length);
}

char *java_text_from_modified_utf8(const uint8_t *bytes, size_t length)
{
    g_autofree uint16_t *units = g_new(uint16_t, length);
    size_t count = 0;

    for (size_t i = 0; i < length; i++) {
        uint16_t unit = bytes[i] < 0x80 ? bytes[i] : REPLACEMENT_CHARACTER;

        if (bytes[i] >> 5 == 0x6 && i + 1 < length) {
            unit = (bytes[i] & 0x1f) << 6 | (bytes[i + 1] & 0x3f);
            i += 1;
        } else if (bytes[i] >> 4 == 0xe && i + 2 < length) {
            unit = (bytes[i] & 0xf) << 12 | (bytes[i + 1] & 0x3f) << 6 | (bytes[i + 2] & 0x3f);
            i += 2;
        }
        units[count++] = unit;
    }
    return java_text_from_utf16(units, count);
}

void java_class_drop_address(char *name)
{
    char *address = g_strrstr(name, "+0x");

    if (address && !address[3 + strspn(address + 3, "0123456789abcdef")])
        *address = '\0';

    char *lambda = g_strrstr(name, "$$Lambda$");
    char *number = lambda ? lambda + strlen("$$Lambda$") : NULL;

    if (number && !number[strspn(number, "0123456789")])
        number[-1] = '\0';
}

static const char *primitive_name(char letter)
{
    static const char *const names[] = {
        ['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
        ['I'] = "int",  ['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
    };

    return (unsigned char)letter < G_N_ELEMENTS(names) ? names[(unsigned char)letter] : NULL;
}

char *java_type_name(const char *internal_name)
{
    size_t dimensions = strspn(internal_name, "[");
    const char *element = internal_name + dimensions;
    g_autofree char *plain = NULL;

    if (dimensions && element[0] == 'L' && g_str_has_suffix(element, ";"))
        plain = g_strndup(element + 1, strlen(element) - 2);
    else if (dimensions && primitive_name(element[0]) && !element[1])
        plain = g_strdup(primitive_name(element[0]));
    else
        plain = g_strdup(element);
    java_class_drop_address(plain);

    GString *name = g_string_new(g_strdelimit(plain, "/", '.'));

    for (size_t i = 0; i < dimensions; i++)
        g_string_append(name, "[]");
    return g_string_free(name, false);
}
