package data

import (
	"cmp"
	"io"
	"mime/multipart"
	"path"

	"croft/assets/file"
	"croft/internal/apierror"
	"croft/kv"
	"croft/web/request"
	"croft/web/ui"
)

// showFiles lists the files, or sends the one that the query names.
func (h *Handlers) showFiles(rc *request.Context) error {
	if name := rc.GetValue("download"); name != "" {
		handle, err := kv.Read(h.DB, func(tx *kv.Tx) (file.Handle, error) { return h.Files.Get(tx, rc.Access, name) })
		if err != nil {
			return err
		}
		return h.sendFile(rc, handle)
	}
	files, err := kv.Read(h.DB, func(tx *kv.Tx) ([]file.Handle, error) {
		return h.Files.List(tx, rc.Access, rc.GetValue("prefix"), rc.GetValue("after"), ui.ItemsPerPage+1)
	})
	if err != nil {
		return err
	}
	files, next := ui.SplitPage(files, ui.ItemsPerPage, func(file file.Handle) string { return file.Name })
	return ui.RenderPage(rc, "Files", filesPage(rc, files, next))
}

func (h *Handlers) sendFile(rc *request.Context, handle file.Handle) error {
	file, err := h.Files.Open(rc.Access, handle)
	if err != nil {
		return err
	}
	defer file.Close()
	return rc.SendDownload(path.Base(handle.Name), func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (h *Handlers) uploadFile(rc *request.Context) error {
	return rc.ReceiveFile(func(file *multipart.Part) error {
		handle, err := h.Files.Stage(rc.Access, file.FileName(), "", file)
		if err != nil {
			return err
		}
		err = h.DB.Update(func(tx *kv.Tx) error {
			if _, err := h.Files.Get(tx, rc.Access, handle.Name); apierror.GetCode(err) != apierror.NotFound && rc.GetValue("replace") == "" {
				return cmp.Or[error](err, apierror.New(apierror.Conflict, "there is a file called %s already", handle.Name).WithHint("Tick Replace to put this one in its place."))
			}
			return h.Files.Link(tx, rc.Access, handle)
		})
		return rc.FinishForm(err, rc.BuildPath("/data/files"), "File uploaded")
	})
}

func (h *Handlers) deleteFile(rc *request.Context) error {
	_, err := kv.Write(h.DB, func(tx *kv.Tx) (bool, error) { return h.Files.Delete(tx, rc.Access, rc.GetValue("name")) })
	return rc.FinishForm(err, rc.BuildPath("/data/files"), "File deleted")
}
