package properties

import (
	"fmt"

	"github.com/redeliver/redeliver/models"
)

// invariants: none of the user's invariants returned a row.
func invariants(h *models.History) (found []models.Violation) {
	for _, broken := range h.Broken {
		found = append(found, models.Violation{
			Property: models.Invariants, Kind: broken.Name,
			Message: fmt.Sprintf("the invariant %q does not hold", broken.Name),
			Diffs:   []models.Diff{diff(broken.Name, nil, listing(broken.Columns, broken.Rows))},
		})
	}
	return found
}
