package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bucketlake/bucketlake/internal/base/fault"
	"github.com/bucketlake/bucketlake/internal/base/parallel"
	"github.com/bucketlake/bucketlake/internal/storage"
)

const (
	manifestPrefix = "manifest_"
	// versionName holds the number of the manifest that Hudi reads.
	versionName = "_version_"
	// oldArchive is that of table version 6, which an upgrade copies and leaves.
	oldArchive = ".hoodie/archived"
	endOfTime  = "99999999999999999"
)

// file is a Parquet file, whose name has its first and last instant and its level.
type file struct {
	first, last string
	level       int
	size        int64
}

var fileName = regexp.MustCompile(`^(\d{14,17})_(\d{14,17})_(\d)\.parquet$`)

func parseFile(name string, size int64) (file, bool) {
	m := fileName.FindStringSubmatch(name)
	if m == nil {
		return file{}, false
	}
	return file{m[1], m[2], int(m[3][0] - '0'), size}, true
}

func (f file) name() string { return fmt.Sprintf("%s_%s_%d.parquet", f.first, f.last, f.level) }
func (f file) path() string { return Folder + "/" + f.name() }

// manifest is the history at one moment. Its number is 0 if there is none.
type manifest struct {
	number int
	// files ascend by their last instant.
	files []file
	// upgraded is set if the history may have come from the archive of version 6. Hudi copies that
	// one in reverse, so the names of the files that it makes do not bound their instants.
	upgraded bool
	// listed is all that the folder held.
	listed []storage.Entry
}

// span bounds the instants in a file.
func (m manifest) span(f file) (first, last string) {
	if m.upgraded {
		return "", endOfTime
	}
	return f.first, f.last
}

type storedManifest struct {
	Files []storedFile `json:"files"`
}

type storedFile struct {
	Name string `json:"fileName"`
	Size int64  `json:"fileLen"`
}

func encodeManifest(files []file) ([]byte, error) {
	var m storedManifest
	for _, f := range files {
		m.Files = append(m.Files, storedFile{f.name(), f.size})
	}
	return json.Marshal(m)
}

func parseManifest(data []byte) (files []file, _ error) {
	var m storedManifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, err
	} else if len(m.Files) == 0 {
		return nil, errors.New("it names no file")
	}
	for _, stored := range m.Files {
		f, ok := parseFile(stored.Name, stored.Size)
		if !ok || f.size <= 0 {
			return nil, fmt.Errorf("it names the file %.80q of %d bytes", stored.Name, stored.Size)
		}
		files = append(files, f)
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.last, b.last) })
	return files, nil
}

func manifestPath(number int) string { return Folder + "/" + manifestPrefix + strconv.Itoa(number) }

func manifestNumber(name string) (int, bool) {
	digits, ok := strings.CutPrefix(name, manifestPrefix)
	number, err := strconv.ParseUint(digits, 10, 31)
	return int(number), ok && err == nil
}

func (h *History) readManifest(ctx context.Context, number int) ([]file, error) {
	data, _, err := h.store.Get(ctx, manifestPath(number))
	if err != nil {
		return nil, err
	}
	files, err := parseManifest(data)
	if err != nil {
		return nil, fault.Damaged(h.store.URL()+"/"+manifestPath(number), "%w", err)
	}
	return files, nil
}

// newest reads the manifest with the greatest number.
func (h *History) newest(ctx context.Context) (manifest, error) {
	var old []storage.Entry
	listingOld := parallel.Start(func() (err error) {
		old, err = h.store.List(ctx, oldArchive)
		return err
	})
	for vanished := 0; ; {
		listed, err := h.store.List(ctx, Folder)
		if err := cmp.Or(err, listingOld.Wait()); err != nil {
			return manifest{}, err
		}
		m := manifest{upgraded: len(old) > 0, listed: listed}
		for _, e := range m.listed {
			if number, ok := manifestNumber(e.Name); ok {
				m.number = max(m.number, number)
			}
		}
		if m.number == 0 {
			return m, nil
		}
		m.files, err = h.readManifest(ctx, m.number)
		if !errors.Is(err, fs.ErrNotExist) || m.number == vanished {
			return m, err
		}
		vanished = m.number // a later manifest has probably replaced it, so list again
	}
}

// storeNext stores the manifest after m. If there is one, the error is storage.ErrPrecondition.
// Success does not prove that it is the newest: a writer that stalled may store a number that was already removed.
func (h *History) storeNext(ctx context.Context, m manifest, files []file) error {
	data, err := encodeManifest(files)
	if err != nil {
		return err
	}
	return h.store.Put(ctx, manifestPath(m.number+1), data, storage.Condition{Absent: true})
}

// advanceVersion makes the version file, which Hudi's readers follow, name m. It never moves it back.
func (h *History) advanceVersion(ctx context.Context, m manifest) error {
	for m.number > 0 {
		data, version, err := h.store.Get(ctx, Folder+"/"+versionName)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if number, err := strconv.Atoi(string(data)); err == nil && number >= m.number {
			break
		}
		if err := h.store.Delete(ctx, hadoopChecksum(versionName)); err != nil {
			return err
		}
		unchanged := storage.Condition{Absent: version == "", Match: version}
		err = h.store.Put(ctx, Folder+"/"+versionName, []byte(strconv.Itoa(m.number)), unchanged)
		if !errors.Is(err, storage.ErrPrecondition) {
			return err
		}
	}
	return nil
}

// hadoopChecksum is what Hudi leaves beside a file on local disk. It cannot read the
// file while that is stale.
func hadoopChecksum(name string) string { return Folder + "/." + name + ".crc" }
