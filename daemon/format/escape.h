/* Writes users' text so that it stays text in XML, HTML, JSON and a terminal. The text must be
 * valid UTF-8. */
#pragma once

#include <stdio.h>

/* For element content and quoted attributes. Characters that XML forbids become U+FFFD. */
void escape_xml(FILE *out, const char *text);

/* Writes a JSON string with its quotes. It is safe inside a <script> element too. */
void escape_json(FILE *out, const char *text);

/* Returns a copy, for g_free(), in which control characters are spaces. */
char *escape_terminal(const char *text);
