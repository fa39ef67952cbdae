/* Finds the frame that makes a stack unnamed. */
#include "profile/unnamed.h"

#include "profile/language.h"
#include "profile/profile.h"

bool unnamed_is_placeholder(const char *name)
{
    static const char *const placeholders[] = {"[unknown]",
                                               "[anonymous]",
                                               "[kernel]",
                                               "[generated code]",
                                               "[JVM stub]",
                                               "[unloaded Java code]",
                                               "[Java code, read too late]",
                                               "[virtual thread's callers]",
                                               NULL};
    const struct language *language;

    if (*name != '[')
        return false;
    for (size_t i = 0; (language = language_at(i)); i++) {
        if (g_str_equal(name, language->placeholder))
            return true;
    }
    return g_strv_contains(placeholders, name);
}

const struct frame *unnamed_frame(const struct frame *const *frames, size_t count)
{
    while (count && frames[count - 1]->category == CATEGORY_INTERPRETER)
        count--;
    return count && frames[count - 1]->flags & FRAME_UNNAMED ? frames[count - 1] : NULL;
}

const struct frame **unnamed_frames(const struct profile *profile)
{
    const struct frame **frames = g_new0(const struct frame *, profile->stacks->len);

    for (uint32_t id = STACK_ROOT + 1; id < profile->stacks->len; id++) {
        const struct frame *leaf = profile_leaf(profile, id);

        frames[id] = leaf->category == CATEGORY_INTERPRETER
                         ? frames[profile_stack(profile, id)->parent]
                         : unnamed_frame(&leaf, 1);
    }
    return frames;
}

double unnamed_share(const struct profile *profile)
{
    if (profile->info.is_filtered)
        return profile->info.unnamed_share;

    g_autofree const struct frame **frames = unnamed_frames(profile);
    double total = 0;
    double unnamed = 0;

    for (uint32_t id = 0; id < profile->stacks->len; id++) {
        total += profile_stack(profile, id)->self.weight;
        unnamed += frames[id] ? profile_stack(profile, id)->self.weight : 0;
    }
    return total > 0 ? unnamed / total : 0;
}
