/* Takes an answer through its steps: the common part here, and the rest in its view. */
#include "view/common/answer.h"

void *answer_new(const struct view *view, const struct selection *selection, enum answer_form form)
{
    struct answer *answer = g_malloc0(view->size);
    *answer = (struct answer){view, selection, form, selection->limit ?: view->limits[form]};
    quality_init(&answer->quality);
    if (view->init)
        view->init(answer);
    return answer;
}

void answer_free(struct answer *answer)
{
    if (answer->view->clear)
        answer->view->clear(answer);
    quality_clear(&answer->quality);
    g_free(answer);
}

int answer_fill(struct answer *answer, const struct answer_source *source, struct error *error)
{
    const struct view *view = answer->view;
    int result = view->prepare ? view->prepare(answer, source, error) : 0;
    result = result
                 ?: quality_read(&answer->quality, source->reader,
                                 &(struct store_query){answer->selection, .sources = view->sources},
                                 error);
    return result == 0 && view->read ? view->read(answer, source, error) : result;
}

int answer_merge(struct answer *sum, const struct answer *term, struct error *error)
{
    const struct view *view = sum->view;
    g_assert(term->view == view && view->merge);
    if (kind_is_level(sum->selection->kind) && term->selection->to_ns != sum->selection->to_ns)
        return error_set(error, -EINVAL, "kind=%s does not add up over time",
                         sample_kinds[sum->selection->kind].name);
    int result = view->check_merge ? view->check_merge(sum, term, error) : 0;
    if (result < 0)
        return result;
    quality_merge(&sum->quality, &term->quality);
    return view->merge(sum, term, error);
}

int answer_finish(struct answer *answer, struct error *error)
{
    return answer->view->finish ? answer->view->finish(answer, error) : 0;
}

const char *answer_unit(const struct answer *answer)
{
    const struct selection *selection = answer->selection;
    return selection->weight == WEIGHT_COUNT ? UNIT_COUNT : sample_kinds[selection->kind].unit;
}

void answer_charge_rows(const struct answer *answer, const struct answer_source *source,
                        struct ranking *rows, size_t extra_bytes, size_t json_bytes)
{
    ranking_set_cost(rows,
                     (struct row_cost){source->reader, extra_bytes, json_bytes, answer->limit});
}
