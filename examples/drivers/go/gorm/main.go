// Command gorm credits accounts through GORM.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/redeliver/redeliver/examples/drivers/go/stdio"
)

type account struct {
	ID        string
	Balance   int64
	UpdatedAt time.Time
}

type processedEvent struct {
	ID        string
	CreatedAt time.Time
}

func main() {
	db, err := gorm.Open(postgres.Open(os.Getenv("DATABASE_URL")))
	if err != nil {
		log.Fatal(err)
	}
	stdio.Serve(func(ctx context.Context, c stdio.Credit) error {
		return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			marked := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&processedEvent{ID: c.ID})
			if marked.Error != nil || marked.RowsAffected == 0 {
				return marked.Error
			}
			read := tx.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate})
			if stdio.Broken() {
				read = tx // with no lock, Save overwrites another event's credit
			}
			var a account
			if err := read.First(&a, "id = ?", c.Account).Error; err != nil {
				return err
			}
			a.Balance += c.Amount
			return tx.Save(&a).Error
		})
	})
}
