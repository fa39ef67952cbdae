/* Holds schema/openapi.json to the tables of routes and parameters, and the status to its metrics.
 * The shapes of answers are checked end to end, in test_api.py. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "http/metrics.h"
#include "http/routes.h"

static json_t *load_openapi(void)
{
    json_t *document = json_load_file("schema/openapi.json", JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(document);
    return document;
}

static void the_document_has_exactly_the_routes_and_says_which_are_open(void **state)
{
    json_auto_t *document = load_openapi();
    const json_t *paths = json_object_get(document, "paths");
    size_t count = 0;
    for (const struct route *route = routes; route->path; route++, count++) {
        g_autofree char *method = g_ascii_strdown(route->method, -1);
        const json_t *methods = json_object_get(paths, route->path);
        const json_t *operation = json_object_get(methods, method);
        if (!operation || json_object_size(methods) != 1)
            fail_msg("the document differs on %s %s", route->method, route->path);
        assert_int_equal(json_object_get(operation, "security") != NULL,
                         route->needs == ACCESS_NONE);
        assert_int_equal(g_str_equal(method, "post"), route->needs == ACCESS_FULL);
    }
    assert_int_equal(json_object_size(paths), count);
}

static void every_view_has_a_route(void **state)
{
    size_t count = 0;
    for (const struct route *route = routes; route->path; route++) {
        if (route->answer == route_view) {
            assert_true(view_exists(route->path + strlen(API_PREFIX)));
            count++;
        }
    }
    g_autofree char *list = view_list();
    g_auto(GStrv) views = g_strsplit(list, ",", -1);
    assert_int_equal(g_strv_length(views), count);
}

static void the_document_has_every_selection_parameter(void **state)
{
    json_auto_t *document = load_openapi();
    const json_t *documented =
        json_object_get(json_object_get(document, "components"), "parameters");
    for (size_t i = 0; i < selection_parameter_count; i++)
        if (!json_object_get(documented, selection_parameters[i].name))
            fail_msg("add `%s` to schema/openapi.json", selection_parameters[i].name);
}

static void figures_of_the_status_become_metrics_by_their_names(void **state)
{
    json_auto_t *status =
        json_loads("{\"problems\": [\"x\"], \"store\": {\"size_bytes\": 4096, \"oldest\": null, "
                   "\"newest\": 5.5},"
                   " \"collector\": {\"paused\": true, \"cost\": {\"cpu_ns\": 1500000000},"
                   "  \"losses\": {\"cpu_ring_full\": 3}, \"counters\": {\"samples\": 9}},"
                   " \"push\": {\"parca\": {\"lag_seconds\": 2}, \"otlp\": {\"lag_seconds\": 7}}}",
                   0, NULL);
    static const char *const expected[] = {
        "\npilotlight_problems 1\n",
        " gauge\npilotlight_store_size_bytes 4096\n",
        "\npilotlight_store_newest_timestamp_seconds 5.5\n",
        " gauge\npilotlight_paused 1\n",
        " counter\npilotlight_cost_cpu_seconds_total 1.5\n",
        " counter\npilotlight_samples_total 9\n",
        "\npilotlight_losses_total{reason=\"cpu_ring_full\"} 3\n",
        "{target=\"parca\"} 2\npilotlight_push_lag_seconds{target=\"otlp\"} 7\n",
    };
    g_autofree char *text = metrics_from_status(status);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        if (!strstr(text, expected[i]))
            fail_msg("no %s in %s", expected[i], text);
    assert_null(strstr(text, "oldest"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_document_has_exactly_the_routes_and_says_which_are_open),
        cmocka_unit_test(every_view_has_a_route),
        cmocka_unit_test(the_document_has_every_selection_parameter),
        cmocka_unit_test(figures_of_the_status_become_metrics_by_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
