/* Parses the header lines and frame lines of `perf script`. */
#include "format/import/perf_line.h"

#include "format/import/parser.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"

/* Widths count the blanks before a word: perf prints a period in 10 columns after a blank, a PID
 * in 7 at most, and an address in 16. */
enum {
    MAX_WORDS = 20,
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16
};

struct word {
    const char *start;
    size_t length;
    size_t width;
};

static int split_words(const char *line, struct word *words)
{
    int count = 0;

    for (; count < MAX_WORDS; count++) {
        size_t blanks = strspn(line, " \t");
        size_t length = strcspn(line + blanks, " \t");
        if (length == 0)
            break;
        words[count] = (struct word){line + blanks, length, blanks + length};
        line += blanks + length;
    }
    return count;
}

static bool consists_of(struct word word, const char *characters)
{
    return strspn(word.start, characters) >= word.length;
}

static bool ends_in_colon(struct word word)
{
    return word.length > 1 && word.start[word.length - 1] == ':';
}

static bool is_time(struct word word)
{
    return ends_in_colon(word) && strspn(word.start, DIGITS ".") == word.length - 1 &&
           memchr(word.start, '.', word.length);
}

static bool is_event(struct word word)
{
    return ends_in_colon(word) && g_ascii_isalpha(*word.start);
}

static bool is_pid(struct word word)
{
    return consists_of(word, DIGITS "/-") && g_ascii_isdigit(word.start[word.length - 1]);
}

static bool is_cpu(struct word word)
{
    return *word.start == '[' && word.length > 2 && consists_of(word, "[]-" DIGITS);
}

static bool is_address(struct word word)
{
    return word.width >= ADDRESS_WIDTH && word.length <= ADDRESS_WIDTH &&
           consists_of(word, HEX_DIGITS);
}

/* A command's name may have a colon too, as `nginx: worker` does. */
static int find_event(const struct word *words, int count)
{
    for (int i = 0; i < count; i++)
        if (is_event(words[i]) && (i == count - 1 || is_address(words[i + 1]) ||
                                   (i > 0 && (is_pid(words[i - 1]) || is_cpu(words[i - 1]))) ||
                                   memchr(words[i].start, ':', words[i].length - 1)))
            return i;
    return -1;
}

/* Parses what comes before the time: `comm pid/tid [cpu] misc date time-of-day`. */
static void parse_task(const struct word *words, int count, struct perf_header *header)
{
    if (count > 2 && consists_of(words[count - 1], DIGITS ":.") &&
        memchr(words[count - 1].start, ':', words[count - 1].length))
        count -= 2;
    if (count > 1 && consists_of(words[count - 1], "KUHGgMESp") &&
        (is_cpu(words[count - 2]) || is_pid(words[count - 2])))
        count--;
    if (count > 0 && is_cpu(words[count - 1]))
        count--;
    if (count > 0 && is_pid(words[count - 1]))
        header->pid = g_ascii_strtoll(words[--count].start, NULL, 10) ?: -1;
    if (count > 0)
        header->comm = (struct text_span){
            words[0].start, words[count - 1].start + words[count - 1].length - words[0].start};
}

static int64_t parse_time(const char *text)
{
    char *fraction = NULL;
    uint64_t seconds = g_ascii_strtoull(text, &fraction, 10);

    if (seconds >= INT64_MAX / 1000000000 - 1 || *fraction != '.')
        return TIME_UNKNOWN;
    return (int64_t)seconds * 1000000000 + llround(g_ascii_strtod(fraction, NULL) * 1e9);
}

/* Parses `period event: address` from `next` on. */
static void parse_sample(const struct word *words, int count, int next, struct perf_header *header)
{
    if (next < count && consists_of(words[next], DIGITS) &&
        (!is_address(words[next]) || (next + 1 < count && is_event(words[next + 1]))))
        header->period = g_ascii_strtod(words[next++].start, NULL);
    if (next < count && is_event(words[next])) {
        header->event = (struct text_span){words[next].start, words[next].length - 1};
        next++;
    }
    /* The address of the data comes before that of the code. */
    while (next + 1 < count && is_address(words[next]) && is_address(words[next + 1]))
        next++;
    header->rest = next < count ? words[next].start : "";
    header->has_frame = next < count && is_address(words[next]);
}

bool perf_parse_header(const char *line, struct perf_header *header)
{
    struct word words[MAX_WORDS];
    int count = split_words(line, words);
    int end = 0;

    *header = (struct perf_header){.time_ns = TIME_UNKNOWN, .period = -1};
    while (end < count && !is_time(words[end]))
        end++;
    if (end < count) {
        header->time_ns = parse_time(words[end].start);
        parse_task(words, end, header);
        parse_sample(words, count, end + 1, header);
        return true;
    }
    int event = find_event(words, count);
    for (end = MIN(1, count); event < 0 && end < count && !is_address(words[end]);)
        end++;
    if (event >= 0)
        end = event;
    if (end > 0 && words[end - 1].width >= PERIOD_WIDTH && consists_of(words[end - 1], DIGITS))
        end--;
    parse_task(words, end, header);
    parse_sample(words, count, end, header);
    return header->has_frame || (event >= 0 && (header->pid != 0 || header->period >= 0));
}

bool perf_is_frame(const char *line)
{
    size_t blanks = strspn(line, " \t");
    size_t digits = strspn(line + blanks, HEX_DIGITS);
    char after = line[blanks + digits];

    if (digits == 0 || digits > ADDRESS_WIDTH || (after && after != ' '))
        return false;
    return *line == '\t' || blanks + digits > ADDRESS_WIDTH ||
           (after && g_str_has_suffix(line, ")"));
}

bool perf_is_lone_frame(const char *line)
{
    size_t blanks = strspn(line, " ");

    return blanks > 0 && blanks + strspn(line + blanks, HEX_DIGITS) == 1 + ADDRESS_WIDTH;
}

/* Returns where ` (module)` starts at the end of a line. A path may have parentheses of its own. */
static char *find_module(char *text)
{
    size_t length = strlen(text);
    int depth = 0;

    for (size_t i = length; i-- > 1 && text[length - 1] == ')';) {
        depth += (text[i] == ')') - (text[i] == '(');
        if (depth == 0)
            return text[i - 1] == ' ' ? text + i - 1 : NULL;
    }
    return NULL;
}

struct perf_frame perf_parse_frame(char *line)
{
    char *address = line + strspn(line, " \t");
    size_t digits = strspn(address, HEX_DIGITS);
    char *symbol = address + digits;
    char *module = find_module(symbol);
    struct perf_frame frame = {
        .module = "",
        .has_kernel_address = digits == ADDRESS_WIDTH && g_str_has_prefix(address, "ffff"),
    };

    if (module) {
        module[strlen(module) - 1] = '\0';
        *module = '\0';
        frame.module = module + 2;
    }
    symbol += strspn(symbol, " ");
    frame.symbol = *symbol ? symbol : "[unknown]";
    return frame;
}
