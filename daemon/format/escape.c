/* Escapes users' text for XML, JSON and terminals. */
#include "format/escape.h"

#include <glib.h>
#include <stdbool.h>

static bool is_control(gunichar character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0);
}

static void put_character(FILE *out, const char *text)
{
    for (const char *byte = text; byte < g_utf8_next_char(text); byte++)
        putc_unlocked(*byte, out);
}

void escape_xml(FILE *out, const char *text)
{
    static const char *const entities[] = {
        ['"'] = "&quot;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;"};

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character < G_N_ELEMENTS(entities) && entities[character])
            fputs(entities[character], out);
        else if ((is_control(character) && character != '\n') || (character | 1) == 0xffff)
            fputs("\uFFFD", out);
        else
            put_character(out, text);
    }
}

void escape_json(FILE *out, const char *text)
{
    putc('"', out);
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (character == '"' || character == '\\')
            fprintf(out, "\\%c", *text);
        else if (is_control(character) || character == '<')
            fprintf(out, "\\u%04x", character);
        else
            put_character(out, text);
    }
    putc('"', out);
}

char *escape_terminal(const char *text)
{
    GString *safe = g_string_new(NULL);

    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        g_string_append_unichar(safe, is_control(character) ? ' ' : character);
    }
    return g_string_free(safe, false);
}
