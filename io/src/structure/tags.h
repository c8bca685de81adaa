#pragma once

// A format of flat names carries an object's structure as JSON, in its metadata:
//
//   {"version": 1, "value": VALUE, "blocks": [NAME...], "copies": {NAME: NAME, ...}}
//
// A VALUE is null, a bool, a number or a string, or else a list that starts with a tag. A NAME is
// that of an entry of the file.
//
//   ["list", VALUE...]  ["tuple", VALUE...]  ["dict", KEY, VALUE, ...]
//   ["entry", NAME]             a number or a string that other readers see too
//   ["numbers", TAG, NAME]      a list or a tuple of the entry's integers or floats
//   ["float", BITS]             an infinity or a NaN
//   ["string", STRING]          one that is referred to again
//   ["integer", DATA]  ["text", DATA]  ["bytes", DATA]
//   ["global", PATH]  ["object", PATH, ARGUMENTS, APPENDED, ENTRIES, STATE]
//   ["tensor", NAME, REQUIRES_GRAD, IS_PARAMETER, TIE, ATTRIBUTES]
//   ["array", DESCR, [SIZE...], IS_SCALAR, DATA]
//   ["same", N]                 the tagged value that ended Nth, not counting these
//
// DATA is hexadecimal, or [NAME] for the bytes of an entry. TIE is null, or [N, OFFSET,
// [STRIDE...]] to show the elements of the Nth block. Other readers find a tensor under each name
// that it has in the object, and "copies" gives each later name its first.
//
// Saved files depend on all of this, so a change needs a new version.

namespace retape::detail {

inline constexpr int structure_version = 1;

}  // namespace retape::detail
