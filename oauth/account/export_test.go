package account

import "croft/kv"

// CheckExpiringTables reports, for each table with expiring rows, whether it has any.
func CheckExpiringTables(db *kv.DB) []bool {
	filled, _ := kv.Read(db, func(tx *kv.Tx) ([]bool, error) {
		return []bool{
			sessions.HasPrefix(tx, nil), signInLinks.HasPrefix(tx, nil), signInStates.HasPrefix(tx, nil),
			invitations.HasPrefix(tx, nil), invitationsByEmail.HasPrefix(tx, nil), invitationsByHash.HasPrefix(tx, nil),
		}, nil
	})
	return filled
}
