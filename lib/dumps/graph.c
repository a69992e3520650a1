#include "lib/dumps/graph.h"

#include <inttypes.h>

#include "lib/dumps/survey.h"

static void heap_survey_clear(HeapSurvey *survey)
{
    g_clear_pointer(&survey->threads, g_array_unref);
    gc_layout_clear(&survey->layout);
    object_types_clear(&survey->types);
    heap_graph_free(survey->graph);
    address_index_clear(&survey->index);
    root_tree_free(survey->roots);
    g_array_unref(survey->dependents);
    g_array_unref(survey->thread_arrays);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeapSurvey, heap_survey_clear)

Error *dump_graph_read(Dac *dac, Origin *origin, HeapGraph **ret)
{
    g_auto(HeapSurvey) survey = {
        dac,
        origin,
        .graph = heap_graph_new(),
        .roots = root_tree_new(),
        .dependents = g_array_new(false, false, sizeof(DependentHandle)),
        .thread_arrays = g_array_new(false, false, sizeof(NodeId)),
    };
    survey.graph->is_64_bit = true;
    TRY(dac_list_threads(dac, &survey.threads));
    TRY(gc_layout_read(dac, survey.threads, &survey.layout));
    TRY(object_types_init(&survey.types, dac, survey.graph));
    TRY(heap_survey_objects(&survey) ?: heap_survey_handles(&survey) ?: heap_survey_references(&survey));
    heap_survey_other_roots(&survey);
    heap_survey_statics(&survey);
    root_tree_attach(survey.roots, &survey.index, survey.graph);
    if (survey.types.unnamed)
        json_append_once(origin->warnings,
                         "%" PRIu32 " of the types show as UNKNOWN, since neither the dump nor a "
                         "file here has their assemblies",
                         survey.types.unnamed);
    *ret = g_steal_pointer(&survey.graph);
    return NULL;
}
