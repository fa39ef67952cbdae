/* Changes and frees a finding. */
#include "view/findings/finding.h"

#include <string.h>

#include "view/common/own_frames.h"

void finding_clear(void *data)
{
    struct finding *finding = data;

    g_free(finding->text);
    g_free(finding->function);
    g_free(finding->object);
    g_clear_pointer(&finding->effects, g_ptr_array_unref);
}

void finding_set_function(struct finding *finding, const struct frame *frame)
{
    g_free(finding->function);
    finding->function = frame_function(frame);
    finding->frame = frame;
}

void finding_add_sentence(struct finding *finding, char *sentence)
{
    if (sentence && *sentence) {
        g_autofree char *before = finding->text;

        finding->text = g_strconcat(before, " ", sentence, NULL);
    }
    g_free(sentence);
}

char *finding_first_sentence(const struct finding *finding)
{
    const char *end = strstr(finding->text, ". ");

    return end ? g_strndup(finding->text, end + 1 - finding->text) : g_strdup(finding->text);
}

void finding_link_add_json(const struct finding_link *link, json_t *json)
{
    json_object_set_new(json, "view", json_string(link->view));
    json_object_set_new(json, "parameters",
                        link->parameter ? json_pack("{ss}", link->parameter, link->value)
                                        : json_object());
}

struct finding_link finding_link_to_object(const struct wait_object *object, struct ranking *keeper)
{
    g_autofree char *escaped = g_regex_escape_string(object->name, -1);
    g_autofree char *pattern = g_strdup_printf("^%s$", escaped);

    return (struct finding_link){"offcpu", "objects", "object", ranking_keep_text(keeper, pattern)};
}
