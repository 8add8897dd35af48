package document

import (
	"time"

	"croft/assets"
	"croft/internal/apierror"
	"croft/kv"
	"croft/oauth/account"
)

// GetForOrg returns the org's document, even if the workspace has one of that name.
func GetForOrg(tx *kv.Tx, access account.Access, name string) (Document, error) {
	if err := access.Require(account.DataRead); err != nil {
		return Document{}, err
	}
	return getDocument(tx, name, access.Org())
}

// ListForOrg is List for those that the org shares with its workspaces.
func ListForOrg(tx *kv.Tx, access account.Access, prefix, after string, limit int) ([]Info, error) {
	if err := access.Require(account.DataRead); err != nil {
		return nil, err
	}
	return assets.ListByName(tx, documentInfos, access.Org(), prefix, after, limit), nil
}

// PutForOrg is Put for the org. It is for admins.
func PutForOrg(tx *kv.Tx, access account.Access, prepared Prepared, expectedHash string) (hash string, err error) {
	if err := requireOrgWriter(access); err != nil {
		return "", err
	}
	return putDocument(tx, prepared, expectedHash, access.Org())
}

// DeleteForOrg is Delete for the org. It is for admins.
func DeleteForOrg(tx *kv.Tx, access account.Access, name string) (deleted bool, err error) {
	if err := requireOrgWriter(access); err != nil {
		return false, err
	}
	if deleted = deleteDocument(tx, access.Org(), name); deleted {
		access.RecordForOrg(tx, time.Now(), "Deleted the org's document "+name)
	}
	return deleted, nil
}

func requireOrgWriter(access account.Access) error {
	if !access.CanAdminister() {
		return apierror.New(apierror.Forbidden, "only an admin can change the org's documents")
	}
	return access.Require(account.DataWrite)
}
