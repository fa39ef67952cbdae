/* For clients of the API, beside an answer that has no place for its quality. */
#pragma once

/* Takes the text of quality_summary_to_json(). Returns phrases, for g_strfreev(). */
char **quality_warnings(const char *summary);
