/* Labels in a profile: their limits, and their way through pprof, merges and diffs. */
#include "profile/filter.h"
#include "profile/label_limiter.h"
#include "profile/merge.h"
#include "support.h"

static void add(struct profile *profile, const char *function, const char *route, double weight)
{
    g_autofree struct label_set *set =
        label_set_new(&(struct label){"route", route}, route != NULL);
    uint32_t stack =
        profile_push(profile, STACK_ROOT, profile_intern_name(profile, FRAME_PROCESS, "app"));

    stack = profile_push(profile, stack, profile_intern_name(profile, FRAME_NATIVE, function));
    profile_add_labelled(profile, stack, profile_intern_labels(profile, set),
                         (struct measure){weight, weight});
}

/* Writes the profile as pprof, and reads that back as folded text under a selection. */
static void assert_reads_back(const struct profile *profile, const char *query,
                              const char *expected)
{
    g_autoptr(GString) pprof = written(profile, "format=pprof");
    g_autoptr(Selection) selection = selection_of(query);
    g_auto(Imported) imported = {0};
    struct error error;

    assert_int_equal(import_bytes(pprof->str, pprof->len,
                                  &(struct import_options){.selection = selection}, &imported,
                                  &error),
                     0);
    g_autoptr(GString) folded = written(imported.profile, "");
    assert_string_equal(folded->str, expected);
}

static void weight_added_before_the_first_label_is_kept(void **state)
{
    g_autoptr(Profile) profile = profile_new();

    add(profile, "f", NULL, 1);
    add(profile, "f", "/a", 2);
    add(profile, "g", "/a;b", 4);
    add(profile, "f", NULL, 8);
    assert_reads_back(profile, "", "app;f 11\napp;g 4\n");
    assert_reads_back(profile, "group=label:route",
                      "app;/a;f 2\napp;/a:b;g 4\napp;[no route];f 9\n");
    assert_reads_back(profile, "label=route=/a&label=route=", "app;f 11\n");
    assert_reads_back(profile, "label=rout=/a", "");
}

static void a_diff_keeps_each_labels_baseline(void **state)
{
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Profile) base = profile_new();
    g_autoptr(Selection) selection = selection_of("");
    g_autoptr(GString) parts = g_string_new(NULL);

    add(profile, "f", "/a", 1);
    add(base, "f", "/b", 2);
    add(base, "f", "/a", 4);
    assert_int_equal(profile_merge(profile, base, MERGE_BASELINE, NULL), 0);
    g_autoptr(Profile) filtered = profile_filter(profile, selection, KEEP_LABELS, NULL);
    for (uint32_t i = 0; i < profile_part_count(filtered); i++) {
        struct labelled_measure part = profile_part(filtered, i);
        g_string_append_printf(parts, "%s %g %g\n",
                               profile_labels(filtered, part.labels)->labels[0].value,
                               part.self.base, part.self.weight);
    }
    assert_string_equal(parts->str, "/a 4 1\n/b 2 0\n");
}

/* `given` and `expected` are `key=value,…`. */
static void assert_limited(struct label_limiter *limiter, const char *given, const char *expected)
{
    g_auto(GStrv) words = g_strsplit_set(given, "=,", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    struct label labels[8];
    size_t count = 0;
    bool capped = false;

    for (; words[2 * count]; count++)
        labels[count] = (struct label){words[2 * count], words[2 * count + 1]};
    g_autofree struct label_set *set = label_limiter_apply(limiter, labels, count, &capped);
    for (uint32_t i = 0; i < set->count; i++)
        g_string_append_printf(text, "%s%s=%s", i ? "," : "", set->labels[i].key,
                               set->labels[i].value);
    assert_string_equal(text->str, expected);
    assert_int_equal(capped, !g_str_equal(given, expected));
}

static void keys_values_and_lengths_are_capped(void **state)
{
    g_autoptr(LabelLimiter) limiter = label_limiter_new((struct label_limits){2, 2, 100, 4});

    assert_limited(limiter, "a=1", "a=1");
    assert_limited(limiter, "a=2", "a=2");
    assert_limited(limiter, "a=3,b=3", "a=[other],b=3");
    assert_limited(limiter, "a=1", "a=1");
    assert_limited(limiter, "a=1,c=1", "[other]=[other],a=1");
    assert_limited(limiter, "b=xyzé", "b=xyz…");
}

static void combinations_are_capped(void **state)
{
    g_autoptr(LabelLimiter) limiter = label_limiter_new((struct label_limits){9, 9, 1, 9});

    assert_limited(limiter, "a=1,b=1", "a=1,b=1");
    assert_limited(limiter, "a=1,b=2", "a=[other],b=[other]");
    assert_limited(limiter, "c=1", "[other]=[other]");
    assert_limited(limiter, "a=1,b=1", "a=1,b=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weight_added_before_the_first_label_is_kept),
        cmocka_unit_test(a_diff_keeps_each_labels_baseline),
        cmocka_unit_test(keys_values_and_lengths_are_capped),
        cmocka_unit_test(combinations_are_capped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
