package guard

// InHideList describes a path that the profile hides.
const InHideList = "a path in the profile's hide list"
