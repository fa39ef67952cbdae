/* Which frames are one function, within a profile and across a diff, and which function a diff
 * blames. */
#include "format/change_table.h"
#include "profile/filter.h"
#include "profile/frame_text.h"
#include "profile/merge.h"
#include "support.h"

#include <string.h>

static struct profile *rows_of(const struct profile *profile, const char *query)
{
    g_autoptr(Selection) selection = selection_of(query);

    return profile_filter(profile, selection, KEEP_ROWS, NULL);
}

/* `expected` has each row's name and change, in order. Both sides last equally long. */
static void assert_profiles_differ(struct profile *base, struct profile *now, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);

    base->info.to_ns = now->info.to_ns = 10;
    assert_int_equal(profile_merge(now, base, MERGE_BASELINE, NULL), 0);
    g_autoptr(Profile) diff = rows_of(now, "");
    g_auto(Changes) changes = profile_changes(diff);
    for (guint i = 0; i < changes.rows->len; i++) {
        const struct function_change *row = changes_row(&changes, i);
        g_autofree char *name = change_table_name(diff, row);
        g_string_append_printf(text, "%s%s %+.0f%s", i ? ", " : "", name, row->change,
                               row->with_load ? " with the load" : "");
    }
    assert_string_equal(text->str, expected);
}

static void assert_changes(const char *base_text, const char *now_text, const char *expected)
{
    g_autoptr(Profile) base = profile_of(base_text);
    g_autoptr(Profile) now = profile_of(now_text);

    assert_profiles_differ(base, now, expected);
}

static void assert_table(const struct profile *profile, const char *query, const char *expected)
{
    g_autoptr(Profile) filtered = rows_of(profile, query);
    g_autoptr(GArray) rows = profile_functions(filtered);
    g_autoptr(GString) text = g_string_new(NULL);

    functions_sort(rows, ORDER_OWN);
    for (guint i = 0; i < rows->len; i++) {
        const struct function_row *row = &g_array_index(rows, struct function_row, i);
        if (row->own.weight == 0)
            continue;
        frame_append_text(text, profile_frame(filtered, row->frame), FRAME_TEXT_LINE);
        g_string_append_printf(text, " %.0f;", row->own.weight);
    }
    assert_string_equal(text->str, expected);
}

/* `frames` end with one that has no name. */
static void add(struct profile *profile, double weight, const struct frame *frames)
{
    uint32_t stack = STACK_ROOT;

    for (; frames->name; frames++) {
        struct frame frame = *frames;
        frame_finish(&frame);
        stack = profile_push(profile, stack, profile_intern(profile, &frame));
    }
    profile_add(profile, stack, (struct measure){weight, weight});
}

#define ADD(profile, weight, ...) add(profile, weight, (struct frame[]){__VA_ARGS__, {0}})
#define IN(name_, module_, file_, ...)                                                             \
    {                                                                                              \
        .name = (name_), .module = (module_), .file = (file_), __VA_ARGS__                         \
    }

static void inlined_and_called_copies_and_tiers_are_one_row(void **state)
{
    g_autoptr(Profile) profile =
        profile_of("m;sum_[i] 5\nm;sum 3\nm;A.b_[i] 1\nm;A.b_[j] 1\n"
                   "m;LazyCompile:*f /a.js:1:9 4\nm;LazyCompile:~f /a.js:1:9 2\n");

    assert_table(profile, "", "sum 8;f /a.js:1 6;A.b 2;");
    assert_changes("m;sum_[i] 900\nm 100\n", "m;sum 900\nm 100\n", "");
}

static void static_functions_of_one_name_stay_apart(void **state)
{
    g_autoptr(Profile) base = profile_new();
    g_autoptr(Profile) now = profile_new();

    ADD(base, 500, IN("work", "/1/app", "/src/1/a.c", .line = 4, .first_line = 3));
    ADD(base, 700, IN("work", "/1/app", "/src/1/b.c", .line = 4, .first_line = 3));
    ADD(base, 100, IN("eval", "/1/app", "/src/1/a.c", .line = 20, .first_line = 19));
    ADD(base, 200, IN("eval", "/1/app", "/src/1/cases.h", .line = 2, .first_line = 19));
    assert_table(base, "", "work 700;work 500;eval 300;");

    g_autoptr(Profile) rows = rows_of(base, "");
    g_autofree char *query = g_strdup_printf("lines=1&function_id=%" G_GINT64_MODIFIER "x",
                                             profile_function_id(rows, 1));
    assert_table(base, query, "work (/src/1/b.c:4) 700;");

    ADD(now, 1000, IN("work", "/2/app", "/src/2/a.c", .line = 5, .first_line = 4));
    ADD(now, 200, IN("work", "/2/app", "/src/2/b.c", .line = 4, .first_line = 3));
    ADD(now, 300, IN("eval", "/2/app", "/src/2/cases.h", .line = 2, .first_line = 20));
    assert_profiles_differ(base, now, "work +500, work -500");
}

static void own_weight_skips_the_kernel_libraries_and_runtimes(void **state)
{
    g_autoptr(Profile) profile = profile_new();
    const struct frame schedule = {"__schedule", .kind = FRAME_KERNEL};

    ADD(profile, 9, IN("save", "/usr/lib/postgresql/bin/postgres", ""),
        IN("pwrite64", "/usr/lib/libc.so.6", ""), schedule);
    ADD(profile, 8, IN("main.send", "/app", ""), IN("net/http.(*Client).Do", "/app", ""),
        IN("github.com/x/y.Z", "/app", "/root/go/pkg/mod/github.com/x/y/z.go"));
    ADD(profile, 7, {"shop.Store.save", .kind = FRAME_JAVA, .category = CATEGORY_APP},
        {"org.apache.Pool.take", .kind = FRAME_JAVA, .category = CATEGORY_APP},
        IN("extension", "/opt/libext.so", ""));
    ADD(profile, 2, IN("main.send", "/app", "shop/main.go"),
        IN("github.com/x/y.Z", "/app", "github.com/x/y@v1.2.0/z.go"));
    ADD(profile, 1, IN("main.send", "/app", "/root/go/pkg/mod/example.com/shop@v1.0.0/main.go"));
    ADD(profile, 6, IN("gc_thread", "/opt/jdk/lib/server/libjvm.so", ""), schedule);
    assert_table(profile, "", "main.send 11;save 9;shop.Store.save 7;");
}

static void a_function_survives_shifted_lines_folders_and_hashes(void **state)
{
    assert_changes("parse /r/1/app.js:3_[j] 900\nprice /r/1/app.js:9_[j] 300\n",
                   "parse /r/2/app.js:4_[j] 900\nprice /r/2/app.js:10_[j] 600\n",
                   "price /r/2/app.js:10 +300");
    assert_changes("run (/blue/a/util.py)_[j] 900\nrun (/blue/b/util.py)_[j] 300\n",
                   "run (/green/a/util.py)_[j] 900\nrun (/green/b/util.py)_[j] 600\n",
                   "run (/green/b/util.py) +300");
    assert_changes("f /d/main.3f2a1b9c.js:1_[j] 900\nf /d/index-BxK_aQzT.js:1_[j] 300\n",
                   "f /d/main.77aa01ef.js:1_[j] 900\nf /d/index-D-mNpqRs.js:1_[j] 300\n", "");
    assert_changes("f /old.js:1_[j] 900\ng /old.js:5_[j] 300\n",
                   "f /new.js:1_[j] 900\ng /new.js:5_[j] 300\n", "");
    assert_changes("run (/a.py)_[j] 500\n", "run (/b.py)_[j] 500\n",
                   "run (/b.py) +500, run (/a.py) -500");
    assert_changes("work (r1/app.py:3) 500\n", "work (r2/app.py:4) 500\n", "");
}

static void folded_stacks_keep_their_functions(void **state)
{
    g_autoptr(Profile) base = profile_new();
    g_autoptr(Profile) now = profile_of("main;parse 900\nmain;price 600\nmain;irq_[k] 1\n");
    const struct frame outer = IN("main", "/1/app", "/src/a.c");

    ADD(base, 900, outer, IN("parse", "/1/app", "/src/a.c"));
    ADD(base, 300, outer, IN("price", "/1/app", ""));
    ADD(base, 1, outer, {"irq", .kind = FRAME_KERNEL});
    assert_profiles_differ(base, now, "price +300");
    assert_changes("t /1/a.js:9_[j];f /1/a.js:3_[j] 400\nt /1/a.js:9_[j];f /1/a.js:3_[i] 900\n",
                   "t /2/a.js:10_[j];f /2/a.js:4_[j] 400\nt /2/a.js:10_[j];f /2/a.js:4_[i] 900\n",
                   "");
}

static void functions_without_names_go_by_their_neighbours_and_callees(void **state)
{
    assert_changes("(anonymous) /a.js:3_[j] 900\n(anonymous) /a.js:4_[j] 300\n",
                   "(anonymous) /a.js:4_[j] 900\n(anonymous) /a.js:5_[j] 600\n",
                   "(anonymous) /a.js:5 +300");
    assert_changes("f /a.js:2_[j] 50\n(anonymous) /a.js:3_[j] 900\n(anonymous) /a.js:9_[j] 300\n",
                   "f /a.js:4_[j] 50\n(anonymous) /a.js:5_[j] 900\n(anonymous) /a.js:7_[j] 700\n"
                   "(anonymous) /a.js:11_[j] 300\n",
                   "(anonymous) /a.js:7 +700");
    assert_changes("A.lambda$main$0_[j];A.parse_[j] 900\nA.lambda$main$1_[j];A.price_[j] 300\n"
                   "A.lambda$main$0_[j] 900\nA.lambda$main$1_[j] 200\n",
                   "A.lambda$main$2_[j];A.parse_[j] 900\nA.lambda$main$0_[j];A.price_[j] 300\n"
                   "A.lambda$main$2_[j] 900\nA.lambda$main$0_[j] 200\n",
                   "");
    assert_changes("main.main.func1 900\nmain.main.func2 300\n",
                   "main.main.func2 900\nmain.main.func3 300\n", "");
}

static void offsets_are_matched_only_within_one_build(void **state)
{
    static const char *const cases[][2] = {
        {"aa", "app+0x20 +600, app+0x10 -500"}, {"bb", ""}, {"", ""}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Profile) base = profile_new();
        g_autoptr(Profile) now = profile_new();
        ADD(base, 2000,
            IN("app+0x10", "/1/app", "", .build_id = "aa", .offset = 16, .flags = FRAME_UNNAMED));
        ADD(base, 900,
            IN("app+0x20", "/1/app", "", .build_id = "aa", .offset = 32, .flags = FRAME_UNNAMED));
        for (uint64_t offset = 16; offset <= 32; offset += 16)
            ADD(now, 1500,
                IN(offset == 16 ? "app+0x10" : "app+0x20", "/2/app", "", .build_id = cases[i][0],
                   .offset = offset, .flags = FRAME_UNNAMED));
        assert_profiles_differ(base, now, cases[i][1]);
    }
    assert_changes("m;libz.so.1+0x10;libz.so.1+0x90 500\nm 900\n", "m;libz.so.1+0x18 900\nm 900\n",
                   "m (in [libz.so.1]) +400");
}

static void growth_in_callees_is_blamed_once_on_the_deepest_cause(void **state)
{
    assert_changes(
        "main;parse 900\nmain;reply;snprintf;__printf_fp_l 300\nmain;reply;snprintf 90\n",
        "main;parse 900\nmain;reply;snprintf;__printf_fp_l 600\nmain;reply;snprintf 180\n",
        "reply (in snprintf) +390");
    /* All that it calls grew alike. */
    assert_changes("main;parse 2000\nmain;check;a 300\nmain;check;b 300\nmain;check 100\n",
                   "main;parse 2000\nmain;check;a 900\nmain;check;b 900\nmain;check 300\n",
                   "check +1400");
    /* A helper that grew under one caller alone, and then under both. */
    assert_changes("main;a;copy 500\nmain;b;copy 500\nmain 900\n",
                   "main;a;copy 500\nmain;b;copy 1000\nmain 900\n", "b (in copy) +500");
    assert_changes("main;a;copy 500\nmain;b;copy 500\nmain 900\n",
                   "main;a;copy 1000\nmain;b;copy 1000\nmain 900\n", "copy +1000");
    assert_changes("main;a 600\nmain;b 500\nmain;c 900\n", "main;a 1200\nmain;b 1000\nmain;c 900\n",
                   "a +600, b +500");
}

static void a_lambda_counts_for_its_function_unless_it_changed_alone(void **state)
{
    static const char *const cases[][3] = {
        {"show (/a.py)_[j]", "show.<locals>.<genexpr> (/a.py)_[j]",
         "show (/a.py) (in show.<locals>.<genexpr>) +540"},
        {"A.show_[j]", "A.lambda$show$1_[j]", "A.show (in A.lambda$show$1) +540"},
        {"main.show", "main.show.func1", "main.show (in main.show.func1) +540"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *const *names = cases[i];
        g_autofree char *base =
            g_strdup_printf("p 3000\n%s 40\n%s;%s 500\n", names[0], names[0], names[1]);
        g_autofree char *now =
            g_strdup_printf("p 3000\n%s 80\n%s;%s 1000\n", names[0], names[0], names[1]);
        assert_changes(base, now, names[2]);
    }
    assert_changes("main.show 900\nmain.show;main.show.func1 500\n",
                   "main.show 900\nmain.show;main.show.func1 1000\n", "main.show.func1 +500");
}

static void a_library_that_is_slower_for_everyone_is_blamed_itself(void **state)
{
    assert_changes("m;a;malloc 200\nm;b;malloc 200\nm;c;malloc 200\nm;a 900\nm;b 900\nm;c 900\n",
                   "m;a;malloc 500\nm;b;malloc 500\nm;c;malloc 500\nm;a 900\nm;b 900\nm;c 900\n",
                   "malloc +900");
}

static void assert_waits_differ(const char *base_text, const char *now_text, const char *expected)
{
    g_autoptr(Profile) base = profile_of(base_text);
    g_autoptr(Profile) now = profile_of(now_text);

    base->info.kind = now->info.kind = KIND_OFFCPU;
    assert_profiles_differ(base, now, expected);
}

static void waits_are_never_blamed_on_the_scheduler(void **state)
{
    const char *base = "m;a;read;schedule_[k] 500\nm;b;read;schedule_[k] 400\n"
                       "m;c;read;schedule_[k] 300\nm;d;poll;schedule_[k] 9000\n";
    const char *now = "m;a;read;schedule_[k] 1000\nm;b;read;schedule_[k] 800\n"
                      "m;c;read;schedule_[k] 600\nm;d;poll;schedule_[k] 9000\n";

    assert_waits_differ(base, now, "a (in read) +500, b (in read) +400, c (in read) +300");
    /* A file need not say that it holds waits. */
    assert_changes(base, now, "a (in read) +500, b (in read) +400, c (in read) +300");
    assert_waits_differ("m;a;schedule_[k] 500\nruntime.futex;schedule_[k] 1000\n",
                        "m;a;schedule_[k] 1000\nruntime.futex;schedule_[k] 9000\n",
                        "a +500, runtime.futex +8000");
}

static void a_change_spread_over_many_callees_is_found(void **state)
{
    g_autoptr(GString) base = g_string_new("main;parse 3000\n");
    g_autoptr(GString) now = g_string_new("main;parse 3000\n");

    for (int i = 0; i < 100; i++) {
        g_string_append_printf(base, "main;run;rules;rule%d 5\n", i);
        g_string_append_printf(now, "main;run;rules;rule%d 10\n", i);
    }
    assert_changes(base->str, now->str, "rules +500");

    /* Not on the runtime's function that has the same stacks. */
    g_string_replace(base, "main;run;", "node::Start;a;", 50);
    g_string_replace(now, "main;run;", "node::Start;a;", 50);
    g_string_replace(base, "main;run;", "node::Start;b;", 0);
    g_string_replace(now, "main;run;", "node::Start;b;", 0);
    assert_changes(base->str, now->str, "rules +500");
}

static void a_new_wrapper_or_an_extracted_function_is_no_change(void **state)
{
    assert_changes("main;a 900\nmain;b 900\n",
                   "main;trace;a 900\nmain;trace;b 900\nmain;trace;log 300\n", "log +300");
    assert_changes("main;a 900\nmain;b 900\n", "main;a 300\nmain;a;part 600\nmain;b 900\n", "");
}

static void another_load_is_not_a_regression_everywhere(void **state)
{
    const char *base = "main;serve;parse 2000\nmain;serve;render 1600\nmain;serve;price 400\n";

    assert_changes(base, "main;serve;parse 4000\nmain;serve;render 3200\nmain;serve;price 800\n",
                   "serve +4000 with the load");
    assert_changes(base, "main;serve;parse 4000\nmain;serve;render 3200\nmain;serve;price 1600\n",
                   "price +1200, serve (in parse) +3600 with the load");
    assert_changes(base, "main;serve;parse 1000\nmain;serve;render 800\nmain;serve;price 400\n",
                   "price +0, serve (in parse) -1800 with the load");
    /* A process that is always busy: neither change is certain alone, but the two together are. */
    assert_changes("m;parse 280\nm;render 210\nm;price 140\n",
                   "m;parse 229\nm;render 172\nm;price 200\n", "price +60");
}

static void the_scale_can_be_chosen_and_is_stated(void **state)
{
    g_autoptr(Profile) base = profile_of("parse 1000\nvalidate 1000\n");
    g_autoptr(Profile) diff = profile_of("parse 1000\nvalidate 3000\n");

    assert_int_equal(profile_merge(diff, base, MERGE_BASELINE, NULL), 0);
    g_autoptr(GString) scaled = written(diff, "format=text");
    g_autoptr(GString) unscaled = written(diff, "format=text&scale=none");
    g_autoptr(GString) focused = written(diff, "format=flat&function=parse");
    assert_contains(scaled->str, "scaled by 2, to the same total");
    assert_contains(unscaled->str, "scale=none");
    assert_contains(unscaled->str, "50.0%  75.0%  validate\n");
    assert_null(strstr(unscaled->str, "parse"));
    assert_contains(focused->str, "\"scale\":\"total\",\"base_scale\":2,");
}

static const char *fill_of(const GString *svg, const char *title)
{
    return strstr(strstr(svg->str, title), "fill=");
}

static void a_flame_graph_does_not_colour_noise(void **state)
{
    g_autoptr(Profile) base = profile_of("same 1000\nnoisy 1000\ngrown 1000\n");
    g_autoptr(Profile) diff = profile_of("same 1000\nnoisy 1090\ngrown 1300\n");
    size_t length = strlen("fill=\"#123456\"");

    assert_int_equal(profile_merge(diff, base, MERGE_BASELINE, NULL), 0);
    g_autoptr(GString) svg = written(diff, "format=svg&scale=none");
    assert_memory_equal(fill_of(svg, "<title>same"), fill_of(svg, "<title>noisy"), length);
    assert_memory_not_equal(fill_of(svg, "<title>same"), fill_of(svg, "<title>grown"), length);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_and_called_copies_and_tiers_are_one_row),
        cmocka_unit_test(static_functions_of_one_name_stay_apart),
        cmocka_unit_test(own_weight_skips_the_kernel_libraries_and_runtimes),
        cmocka_unit_test(a_function_survives_shifted_lines_folders_and_hashes),
        cmocka_unit_test(folded_stacks_keep_their_functions),
        cmocka_unit_test(functions_without_names_go_by_their_neighbours_and_callees),
        cmocka_unit_test(offsets_are_matched_only_within_one_build),
        cmocka_unit_test(growth_in_callees_is_blamed_once_on_the_deepest_cause),
        cmocka_unit_test(a_lambda_counts_for_its_function_unless_it_changed_alone),
        cmocka_unit_test(a_library_that_is_slower_for_everyone_is_blamed_itself),
        cmocka_unit_test(waits_are_never_blamed_on_the_scheduler),
        cmocka_unit_test(a_change_spread_over_many_callees_is_found),
        cmocka_unit_test(a_new_wrapper_or_an_extracted_function_is_no_change),
        cmocka_unit_test(another_load_is_not_a_regression_everywhere),
        cmocka_unit_test(the_scale_can_be_chosen_and_is_stated),
        cmocka_unit_test(a_flame_graph_does_not_colour_noise),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
