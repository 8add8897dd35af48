package ui

// ItemsPerPage is the default page size of a list.
const ItemsPerPage = 50

// SplitPage takes a list read with a limit of size+1. It returns the first size items, and the cursor of the next page if there
// is one.
func SplitPage[Item any](list []Item, size int, key func(Item) string) (page []Item, next string) {
	if len(list) <= size {
		return list, ""
	}
	return list[:size], key(list[size-1])
}

// VersionsPerPage is the page size of a list of workflow or artifact versions.
const VersionsPerPage = 50
