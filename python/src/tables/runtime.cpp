// Settings.

#include "retape/core/promotion.h"
#include "retape/core/threads.h"
#include "table.h"

namespace retape::python {

void bind_runtime(const Table& table) {
  const Table changing = table.with_host_effect("changes a setting of the library");
  table.function("get_default_dtype()", get_default_dtype);
  changing.function("set_default_dtype(d)", set_default_dtype);
  table.function("promote_types(type1, type2)", promote_types);
  table.function("can_cast(from_, to)", can_cast);
  table.function("result_type(tensor, other)", [](Other a, Other b) { return result_type(a, b); });
  table.with_host_effect("asks for the number of threads")
      .function("get_num_threads()", get_num_threads);
  changing.function("set_num_threads(count)",
                    [](int64_t count) { set_num_threads(Scalar(count).to<int32_t>()); });
  changing.function(
      "set_printoptions(precision=None, threshold=None, edgeitems=None, linewidth=None, "
      "profile=None, sci_mode=None)",
      [](MaybeInt precision, MaybeFloat threshold, MaybeInt edgeitems, MaybeInt linewidth,
         MaybeText profile, MaybeBool sci_mode) {
        // An infinite threshold is the usual way to see everything.
        if (threshold && *threshold > 1e18) threshold = 1e18;
        set_printoptions({precision,
                          threshold ? MaybeInt(Scalar(*threshold).to<int64_t>()) : MaybeInt(),
                          edgeitems, linewidth, profile.value_or(""), sci_mode});
      });
}

}  // namespace retape::python
